"""The model as it is, in standard ONNX. The other targets start from this one."""

from lite2onnx.passes import canonical, fusion
from lite2onnx.translate.target import Target

PLAIN = Target(name="plain", passes=(*canonical.PASSES, *fusion.PASSES), unrolled_trips=8)
