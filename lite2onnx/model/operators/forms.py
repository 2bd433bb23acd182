"""What one operand may be: its kind of type, its rank and its size."""

import math
from dataclasses import dataclass, replace

from lite2onnx.model.graph import Shape, Tensor

_OPAQUE_KINDS = {"RESOURCE": "h", "VARIANT": "l", "STRING": "s"}


@dataclass(frozen=True)
class Form:
    description: str
    kinds: str
    """NumPy's letters for kinds of dtype, and q (quantized), s (string), h (handle) and l (TensorList)."""
    least_rank: int = 0
    most_rank: float = math.inf
    size: int | None = None
    is_optional: bool = False

    def of_rank(self, least: int, most: float | None = None) -> "Form":
        return replace(self, least_rank=least, most_rank=least if most is None else most)

    def from_rank(self, least: int) -> "Form":
        return self.of_rank(least, math.inf)

    def of_size(self, size: int) -> "Form":
        return replace(self, size=size)

    @property
    def optional(self) -> "Form":
        return replace(self, is_optional=True)

    def takes_type(self, tensor: Tensor) -> bool:
        if tensor.quantization and "q" in self.kinds:
            return True
        return _OPAQUE_KINDS.get(tensor.type_name, tensor.dtype.kind) in self.kinds

    def shape_fault(self, shape: Shape) -> str | None:
        if len(shape) < self.least_rank:
            return f"has rank {len(shape)}, and needs at least {self.least_rank}"
        if len(shape) > self.most_rank:
            return f"has rank {len(shape)}, and may have at most {self.most_rank}"
        if self.size is not None and None not in shape and math.prod(size or 0 for size in shape) != self.size:
            return f"has the shape {list(shape)}, and needs a size of {self.size}"
        return None


REAL = Form("float or quantized", "fq")
INTEGER = Form("an integer", "iu")
NUMBER = Form("a real number", "fiu")
BOOLEAN = Form("bool", "b")
BITS = Form("an integer or bool", "biu")
PLAIN = Form("a real number or bool", "bfiu")
DATA = Form("a number or bool", "bcfiu")
ITEMS = Form("a number, bool or string", "bcfisu")
ENTRIES = Form("a real number, bool or string", "bfisu")
COMPLEX = Form("complex", "c")
HANDLE = Form("a variable's handle", "h")
LIST = Form("a TensorList", "l")
ANYTHING = Form("anything", "bcfhilsu")
FLOAT = Form("float", "f")

ONE_INTEGER = INTEGER.of_size(1)
ONE_REAL = REAL.of_size(1)
ONE_VALUE = DATA.of_size(1)
ONE_ITEM = ITEMS.of_size(1)
MATRIX = REAL.of_rank(2)
IMAGE = REAL.of_rank(4)
VOLUME = REAL.of_rank(5)
BIAS = Form("float or a signed integer", "fi").optional
