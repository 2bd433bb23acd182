"""`mp.solutions.selfie_segmentation`."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from lite2onnx.mediapipe.environment import with_device
from lite2onnx.mediapipe.solutions.solution import SolutionBase, bundle_of, chosen
from lite2onnx.tracking.vision.crop import crop, resized
from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.networks import NetworkOptions, Networks
from lite2onnx.tracking.vision.regions import Region


class SelfieSegmentation(SolutionBase):
    """`model_selection` is 0 for the model that sees 256x256 pixels, and 1 for the faster one that sees 256x144."""

    def __init__(self, model_selection: int = 0, **options: Unpack[NetworkOptions]) -> None:
        model = chosen(("selfie_segmentation", "selfie_segmentation_landscape"), model_selection, "model_selection")
        super().__init__(Networks(bundle_of(segmenter=f"selfie_segmentation/{model}"), with_device(options)))
        self._runner = self._networks.open("segmenter", layout="nchw")
        self._shape = [size or 1 for size in self._runner.inputs[0].shape]

    def _outputs(self, image: NDArray[np.uint8]) -> dict[str, Any]:
        frame = Frame(image)
        squeezed = np.empty(self._shape, np.float32)
        crop(frame, Region(frame.width / 2, frame.height / 2, *frame.size), "zero", squeezed[0])
        [mask] = self._runner.run(squeezed).values()
        return {"segmentation_mask": resized(mask.reshape(self._shape[2:]), *frame.size)}
