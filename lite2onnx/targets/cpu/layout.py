"""Which images ONNX Runtime keeps in its blocked layout, where 8 or 16 channels of a pixel lie together."""

from functools import cached_property

from lite2onnx.model import Op
from lite2onnx.passes.images import ACTIVATIONS, RESIZES, ImageEditor

_ENTER_BLOCKS = frozenset({"AVERAGE_POOL_2D", "CONV_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D", "MEAN"})
_KEEP_BLOCKS = ACTIVATIONS | RESIZES | {"ADD", "CONCATENATION", "INTERNAL_HARD_SIGMOID", "MUL", "PAD", "SLICE"}


class BlockedEditor(ImageEditor):
    def is_blocked(self, index: int) -> bool:
        """An image that comes from a convolution, through operators that keep the blocked layout."""
        return index in self._blocked

    def ends_a_conv(self, index: int) -> bool:
        """Whether it is a convolution's result with no activation and one reader, which may fuse into it."""
        producer = self.producers[index]
        is_linear = producer.name.endswith("CONV_2D") and producer.activation == "NONE"
        return is_linear and self.only_reader(index) is not None

    def enters_blocks(self, index: int) -> bool:
        """Whether a reader needs the image in the blocked layout, or may."""
        return any(op.name in _ENTER_BLOCKS or op.name in _KEEP_BLOCKS for op in self.readers[index])

    @cached_property
    def _blocked(self) -> set[int]:
        blocked: set[int] = set()
        for op in self.graph.ops:
            if self._gives_blocks(op, blocked):
                images = filter(self.is_image, op.outputs)
                blocked.update(index for index in images if self.channels(index) % 4 == 0)
        return blocked

    def _gives_blocks(self, op: Op, blocked: set[int]) -> bool:
        if op.name in _ENTER_BLOCKS:
            return True
        are_blocked = [index in blocked for index in op.operands if self.is_image(index)]
        if op.name == "ADD":
            return any(are_blocked)  # `enter_blocks_before_sums` brings the other side in
        return op.name in _KEEP_BLOCKS and any(are_blocked) and all(are_blocked)
