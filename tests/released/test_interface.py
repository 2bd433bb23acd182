"""The names, parameters and flags of every release remain."""

import inspect
from typing import Unpack, get_args, get_origin

import pytest

import lite2onnx
from tests.released import surface
from tests.released.recordings import RELEASES, interface_of

each_release = pytest.mark.parametrize("release", RELEASES)


@each_release
def test_names_members_and_base_classes_remain(release):
    recorded = interface_of(release)
    assert set(recorded["names"]) <= set(lite2onnx.__all__)
    for name, old in recorded["names"].items():
        thing = getattr(lite2onnx, name)
        for member in old.get("members", ()):
            assert hasattr(thing, member) or member in surface.members(thing), f"{name}.{member}"
        for base in old.get("bases", ()):
            assert base in [each.__name__ for each in thing.__mro__], f"{name} is no longer a {base}"


@each_release
def test_parameters_keep_their_names_places_and_defaults(release):
    for name, old in interface_of(release)["names"].items():
        for method, parameters in old.get("calls", {}).items():
            thing = getattr(lite2onnx, name)
            function = getattr(thing, method) if method else thing
            assert not breaks(parameters, surface.parameters(function), passed_on(function)), f"{name} {method}"


def passed_on(function):
    """The keywords that its `**options: Unpack[...]` stands for."""
    annotations = [each.annotation for each in inspect.signature(function).parameters.values()]
    return [name for each in annotations if get_origin(each) is Unpack for name in get_args(each)[0].__annotations__]


def breaks(old, new, passed_on=()):
    """The parameters for which a call that suited `old` does not suit `new`."""
    old, new = ([text.split(" ", 2) for text in side] for side in (old, new))
    kinds = [kind for _, kind, *_ in new]
    defaults = {name: default for name, _, *default in new}
    faults = []
    for position, (name, kind, *default) in enumerate(old):
        if kind.startswith("VAR_"):
            is_kept = kind in kinds
        elif kind.startswith("POSITIONAL"):
            is_kept = [each[:2] for each in new[position : position + 1]] == [[name, kind]]
        else:
            is_kept = name in defaults or name in passed_on
        if not is_kept or (default and defaults.get(name, default) != default):
            faults.append(name)
    known = [name for name, *_ in old]
    required = [name for name, kind, *default in new if not default and not kind.startswith("VAR_")]
    return faults + [name for name in required if name not in known]


@pytest.mark.parametrize(
    "changed",
    [
        lambda a, b=1: None,
        lambda a, b=1, *, renamed=2: None,
        lambda a, b=1, *, renamed=2, **options: None,
        lambda a, b=5, *, c=2: None,
        lambda a, *, b=1, c=2: None,
        lambda a, x=0, b=1, *, c=2: None,
        lambda a, b=1, *, c: None,
        lambda a, b=1, *, c=2, required: None,
    ],
)
def test_the_comparison_notices_a_break(changed):
    old = surface.parameters(lambda a, b=1, *, c=2: None)
    assert not breaks(old, surface.parameters(lambda a, b=1, added=None, *, c=2, another=3: None))
    assert breaks(old, surface.parameters(changed))


@pytest.mark.parametrize("command", surface.COMMANDS)
def test_flags_remain(command):
    released = {flag for release in RELEASES for flag in interface_of(release)["flags"][command]}
    assert released <= set(surface.flags(command))
