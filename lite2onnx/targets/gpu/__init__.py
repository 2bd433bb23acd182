"""Graphs for ONNX Runtime's GPU providers, where each node costs a launch: one for all four, and one for each."""

import functools
from dataclasses import replace

from lite2onnx.passes import convolutions
from lite2onnx.passes.scope import Pass
from lite2onnx.passes.scope import on_reachable_subgraphs as everywhere
from lite2onnx.program import Program
from lite2onnx.targets import equivalents, normalization
from lite2onnx.targets.gpu import edges, formulas, pads, pixels, rules, steps
from lite2onnx.targets.gpu.providers import PROVIDERS, Provider
from lite2onnx.targets.plain import PLAIN, schedule
from lite2onnx.translate.target import Target

_ON_FLOAT_WEIGHTS = (
    everywhere(convolutions.fold_scale_into_conv),
    everywhere(convolutions.conv_before_upsampling),
    everywhere(convolutions.pointwise_as_dense),
    everywhere(pads.widen_past_channel_pads),
)
_UNTUNED = replace(
    PLAIN,
    name="gpu",
    rules=equivalents.table(*rules.for_all_but(native=())),
    integer_kernels=False,
    unrolled_trips=256,
    lacks=frozenset({"DFT", "If", "RNN"}),
    any_cell=False,
)


def _tuning(provider: Provider) -> list[Pass]:
    in_steps = everywhere(steps.count_in_steps, has_floor="Floor" in provider.native, fuses_clip=provider.fuses_clip)
    return [
        everywhere(normalization.fuse_norms),
        everywhere(formulas.fuse_softmax),
        *([everywhere(pixels.dequantize_pixels)] if provider.takes_bytes else []),
        *provider.first,
        *(each.only_if(_may_decode_weights) for each in _ON_FLOAT_WEIGHTS),
        in_steps.only_if(_rounds_in_float32),
        *(each.only_if(_may_decode_weights) for each in provider.last),
    ]


def _may_decode_weights(program: Program) -> bool:
    return not program.options.compact


def _rounds_in_float32(program: Program) -> bool:
    return not program.options.dequantize and program.options.precision != "float16"


def _has_no_state(program: Program) -> bool:
    """The name of a file's state counts the nodes before it, and programs rely on that name."""
    graphs = program.entry.model.reachable(program.entry.index)
    return not any(tensor.is_state for graph in graphs for tensor in graph.tensors)


GPU = replace(_UNTUNED, passes=schedule(tuning=_tuning(Provider()), tunes=_has_no_state))
GPU_FALLBACK = replace(_UNTUNED, name="untuned gpu", prepare=edges.with_real_edges)
"""What a Runner tries if a provider's own graph disagrees."""


@functools.cache
def for_provider(name: str) -> Target:
    """The graph that a Runner gives one provider. One that is not known here gets what suits all."""
    provider = PROVIDERS.get(name, Provider())
    return replace(
        GPU_FALLBACK,
        name=f"gpu for {name}",
        prepare=functools.partial(edges.with_real_edges, takes_bytes=provider.takes_bytes),
        passes=schedule(tuning=_tuning(provider)),
        rules=equivalents.table(*rules.for_all_but(provider.native), *provider.rules),
        extras=provider.extras,
        channel_last=provider.channel_last,
    )
