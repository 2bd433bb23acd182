"""Which function translates which operator, and what of a model none does."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias, TypeVar

from lite2onnx.errors import InputError
from lite2onnx.model import ACTIVATION, Op
from lite2onnx.model.operators import facts
from lite2onnx.translate.refusals import reason_left_out
from lite2onnx.translate.site import Site

Function = TypeVar("Function", bound=Callable[..., Any])

Kind: TypeAlias = Literal["computes", "copies", "bits", "calls"]
"""computes: works on real numbers. copies: picks or averages elements, so that its data operands share the result's
quantization. bits: works on the stored integers. calls: takes the `Driver`, to run subgraphs or reach variables."""

# These choose among LiteRT's integer kernels, which all approximate the real function that is emitted.
_KERNEL_CHOICES = frozenset({"asymmetric_quantize_inputs", "pot_scale_int16", "quantized_bias_type"})


@dataclass(frozen=True)
class Translator:
    function: Callable[..., Any]
    kind: Kind
    is_custom: bool
    version: int | None
    is_internal: bool = False
    _sound_calls: set[tuple[int, tuple[str, ...]]] = field(default_factory=set, init=False, compare=False)
    """Counts of operands and names of options that were bound before, since binding is slow."""

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @cached_property
    def takes_site(self) -> bool:
        """Told by the type, because a custom operator may have an option of that name."""
        return any(p.annotation is Site for p in self.signature.parameters.values())

    @cached_property
    def named_options(self) -> frozenset[str]:
        return frozenset(p.name for p in self.signature.parameters.values() if p.kind is p.KEYWORD_ONLY)

    @cached_property
    def _takes_any_option(self) -> bool:
        return any(p.kind is p.VAR_KEYWORD for p in self.signature.parameters.values())

    def options(self, op: Op) -> dict[str, Any]:
        """The options of `op` that the function takes."""
        if self._takes_any_option:
            return dict(op.options)
        return {name: value for name, value in op.options.items() if name in self.named_options}

    def mismatch(self, operands: Sequence[object], options: Mapping[str, Any]) -> str:
        """Why the function cannot be called with these, if it cannot."""
        call = len(operands), tuple(options)
        if call not in self._sound_calls:
            try:
                self.signature.bind(None, *operands, **options)
            except TypeError as error:
                return str(error)
            self._sound_calls.add(call)
        return ""

    def ignored(self, op: Op) -> list[str]:
        """Options that are set and that nothing would honour. A leading underscore marks a converter's note."""
        unnamed = op.explicit - self.options(op).keys() - _KERNEL_CHOICES - {ACTIVATION}
        return sorted(name for name in unnamed if not name.startswith("_"))


_TRANSLATORS: dict[str, Translator] = {}
_COMPOSITES: dict[str, Translator] = {}
_COMPLEX: dict[str, Translator] = {}


def translates(
    *names: str, kind: Kind = "computes", custom: bool = False, version: int | None = None, internal: bool = False
) -> Callable[[Function], Function]:
    """Register `function(g, *tensors, **options)`. With `version`, other versions of the operator are refused.

    An `internal` operator is one that only passes write. Its name starts with INTERNAL_, to be clear of users' own.
    """

    def register(function: Function) -> Function:
        for name in names:
            if name in _TRANSLATORS and not facts(name).from_user:
                raise InputError(f"the operator {name!r} is already registered")
            _TRANSLATORS[name] = Translator(function, kind, custom, version, internal)
        return function

    return register


def translates_composite(name: str) -> Callable[[Function], Function]:
    """Register `function(g, *tensors, **attributes)` as a shorter way to the result of the composite `name`.

    The decomposition is used where the function does not take the operands and attributes, or returns None.
    """

    def register(function: Function) -> Function:
        _COMPOSITES[name] = Translator(function, "computes", is_custom=False, version=None)
        return function

    return register


def translates_complex(name: str) -> Callable[[Function], Function]:
    """Register the function for an operator whose operands are all complex."""

    def register(function: Function) -> Function:
        _COMPLEX[name] = Translator(function, "computes", is_custom=False, version=None)
        return function

    return register


def complex_translator_for(op: Op) -> Translator:
    return _COMPLEX[op.name]


def composite_translator_for(op: Op) -> Translator | None:
    if op.name != "STABLEHLO_COMPOSITE":
        return None
    return _COMPOSITES.get(op.options["name"])


def translators() -> dict[str, Translator]:
    return dict(_TRANSLATORS)


def supported_operators() -> frozenset[str]:
    """The operators that a file may hold."""
    return frozenset(name for name, translator in _TRANSLATORS.items() if not translator.is_internal)


def translator_for(op: Op) -> Translator:
    return _TRANSLATORS[op.name]


def problems_of(op: Op) -> Iterator[str]:
    translator = _TRANSLATORS.get(op.name)
    if op.refusal:
        yield f"{op.name} {op.refusal}"
    elif translator is None or translator.is_custom != op.is_custom:
        yield f"{op.name} ({reason_left_out(op.name, op.is_custom)})"
    elif translator.version not in (None, op.version):
        yield f"{op.name} in version {op.version} (only version {translator.version} is known)"
    else:
        for name in translator.ignored(op):
            yield f"{op.name} with the option {name}={op.options[name]!r:.40}"
