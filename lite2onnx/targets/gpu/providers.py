"""How each GPU provider's graph differs from the one that suits them all."""

from dataclasses import dataclass

from lite2onnx.passes.scope import Pass
from lite2onnx.passes.scope import on_reachable_subgraphs as everywhere
from lite2onnx.targets import gelu
from lite2onnx.targets.equivalents import Rule
from lite2onnx.targets.gpu import biases, channel_last, formulas, fusing

_CENTRE = everywhere(formulas.centre_before_layer_norm)
_GELU = everywhere(gelu.fuse_gelu)
_NOT_IN_CORE_ML = frozenset({"Abs", "Floor", "Min", "Neg", "ReduceL2"})
_NOT_IN_WEBGPU = frozenset({"LogSoftmax", "Round", "Sign", "SpaceToDepth"})


@dataclass(frozen=True, kw_only=True)
class Provider:
    """The defaults suit all providers. `extras` and `channel_last` are those of `Target`."""

    native: frozenset[str] = frozenset()
    """The operators of `rules.py` that it has for floats."""
    rules: tuple[tuple[str, Rule], ...] = ()
    first: tuple[Pass, ...] = (_CENTRE,)
    """Its own passes that leave weights as they are stored."""
    last: tuple[Pass, ...] = ()
    """Its own passes that decode weights. They see quantized layers as float ones."""
    fuses_clip: bool = False
    """Whether a convolution, its bias and a Clip are one launch."""
    takes_bytes: bool = False
    """Whether it has DequantizeLinear for an 8-bit input."""
    extras: frozenset[str] = frozenset()
    channel_last: bool = False


PROVIDERS = {
    "cuda": Provider(
        native=_NOT_IN_CORE_ML | _NOT_IN_WEBGPU | {"HardSwish"},
        takes_bytes=True,
        first=(_GELU,),
        last=(everywhere(biases.defer_biases),),
    ),
    "directml": Provider(
        native=_NOT_IN_CORE_ML | _NOT_IN_WEBGPU | {"Atan"},
        takes_bytes=True,
        first=(_CENTRE, _GELU),
    ),
    "webgpu": Provider(
        native=_NOT_IN_CORE_ML | {"Atan", "HardSwish"},
        rules=(("Reshape", channel_last.reshape_apart), ("Resize", channel_last.resize_as_volume)),
        takes_bytes=True,
        first=(_CENTRE, _GELU),
        last=(everywhere(fusing.dense_as_conv), everywhere(fusing.normalization_as_conv)),
        fuses_clip=True,
        extras=frozenset({"SimplifiedLayerNormalization"}),
        channel_last=True,
    ),
}
