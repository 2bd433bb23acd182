"""Axes that are known only at run time. ONNX wants them fixed, so each possibility gets a branch."""

import contextlib
import functools
import inspect
import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.model import Tensor
from lite2onnx.translate.builder import Builder, Dim, Value, scopes
from lite2onnx.translate.builder.arrays import pick
from lite2onnx.translate.site import Site

Function = TypeVar("Function", bound=Callable[..., Any])

_MOST_CASES = 256


def any_axes(position: int, new_axes: int = 0) -> Callable[[Function], Function]:
    """Lets the operand at `position`, which lists axes of the first other operand, be computed."""

    def decorate(translate: Function) -> Function:
        signature = inspect.signature(translate)
        takes_site = "site" in signature.parameters

        @functools.wraps(translate)
        def translate_any(g: Builder, *operands: Value, site: Site, **options: Any) -> Any:
            if takes_site:
                options["site"] = site
            axes = operands[position]
            if axes.is_constant:
                return translate(g, *operands, **options)

            def case(fixed: Sequence[int]) -> list[Value]:
                constant = g.const(fixed, np.int32)
                results = translate(g, *operands[:position], constant, *operands[position + 1 :], **options)
                return [results] if isinstance(results, Value) else list(results)

            x = operands[1 if position == 0 else 0]
            return _switch(g, g.elements(axes), x.rank + new_axes, site.outputs[0], case)

        if not takes_site:
            site = inspect.Parameter("site", inspect.Parameter.KEYWORD_ONLY, annotation=Site)
            vars(translate_any)["__signature__"] = signature.replace(parameters=[*signature.parameters.values(), site])
        return cast(Function, translate_any)

    return decorate


def _switch(
    g: Builder, axes: list[Dim], rank: int, declared: Tensor, case: Callable[[Sequence[int]], list[Value]]
) -> list[Value]:
    if not 0 < rank ** len(axes) <= _MOST_CASES:
        raise UnsupportedError(f"{len(axes)} axes of {rank} that are known only at run time")
    ranks = {}
    for fixed in itertools.product(range(rank), repeat=len(axes)):
        with g.graph.scope(), contextlib.suppress(Malformed):
            ranks[fixed] = case(fixed)[0].rank
    # A repeated axis is reduced once, and all branches must agree on the result's rank.
    wanted = len(declared.shape) if declared.has_rank else min(ranks.values(), default=0)
    if not (possible := [fixed for fixed in ranks if ranks[fixed] == wanted]):
        raise Malformed("it fits no axis of its input")
    # Any other axes get a number that is out of range, so that the run fails.
    numbers = np.full((rank,) * len(axes), len(possible))
    for number, fixed in enumerate(possible):
        numbers[fixed] = number
    chosen = g.const(numbers, np.int64)
    for axis in axes:
        chosen = pick(g, chosen, axis)
    chosen = pick(g, g.const(range(len(possible)), np.int64), chosen)
    return scopes.switch(g, chosen, range(len(possible)), lambda number: case(possible[number]))
