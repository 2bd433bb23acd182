"""The tables in docs/operators.md, from the registry. Run this module to rewrite them."""

import re
from collections import defaultdict

from lite2onnx.model.noise import DISTRIBUTIONS
from lite2onnx.reader import builtin_operators
from lite2onnx.reader.lowering import lowered_operators
from lite2onnx.reader.lowering.editor import LOWERINGS
from lite2onnx.translate.refusals import CUSTOM_LEFT_OUT, LEFT_OUT, reason_left_out
from lite2onnx.translate.registry import translators
from tests.support.environment import ROOT

PAGE = ROOT / "docs" / "operators.md"
FLEX_FAMILIES = {
    **dict.fromkeys(["renamed", "composed"], "as built-in operators"),
    **dict.fromkeys(["images", "resize", "windows"], "images and volumes"),
    **dict.fromkeys(["complex", "fourier"], "complex numbers"),
    **dict.fromkeys(["axes", "einsum"], "along axes"),
    **dict.fromkeys(["ragged", "scatter"], "scatters, counts and ragged tensors"),
    "detection": "searches",
}


def families():
    """Each supported operator's family, which is the module of its function."""
    functions = {name: each.function for name, each in translators().items() if not each.is_internal} | LOWERINGS
    modules = {name: function.__module__ for name, function in functions.items()}
    ours = {
        name: path.rpartition(".")[2].split("_")[0] for name, path in modules.items() if path.startswith("lite2onnx.")
    }
    return dict.fromkeys(lowered_operators(), "tables") | dict.fromkeys(DISTRIBUTIONS, "random") | ours


def rows(headings, cells):
    return ["", f"| {' | '.join(headings)} |", "|---|---|", *(f"| {first} | {second} |" for first, second in cells)]


def by_family(headings, pairs):
    groups = defaultdict(list)
    for family, name in sorted(pairs):
        groups[family].append(name)
    return rows(headings, ((family, ", ".join(names)) for family, names in groups.items()))


def table():
    ours = families()
    schema = builtin_operators()
    plain = [name for name in schema if not name.startswith("STABLEHLO")]
    flex = {name: family for name, family in ours.items() if name.startswith("Flex")}
    others = ((family if name in schema else "custom", name) for name, family in ours.items() if name not in flex)
    left_out = defaultdict(list)
    for name in sorted({*plain, *LEFT_OUT} - ours.keys() - {"CUSTOM"}):
        left_out[reason_left_out(name, False)].append(name)
    refusals = [(", ".join(names), reason) for reason, names in left_out.items()]
    refusals += [("the rest of StableHLO", reason_left_out("STABLEHLO_SORT", False))]
    refusals += [(kind, reason) for kind, (_, reason) in CUSTOM_LEFT_OUT.items()]
    count = len(ours.keys() & plain)
    lines = [
        f"Supported: {count} of the schema's {len(plain)} codes outside StableHLO, and {len(flex)} Flex operators."
    ]
    lines += by_family(["family", "operators"], others)
    flex_pairs = ((FLEX_FAMILIES.get(family, family), name.removeprefix("Flex")) for name, family in flex.items())
    lines += by_family(["Flex family", "operators, with or without `Flex` before the name"], flex_pairs)
    return "\n".join(lines + rows(["left out", "why, and what to do"], refusals))


def current_page():
    return re.sub(r"(?s)(?<=<!-- table -->\n).*(?=<!-- end)", lambda _: table() + "\n", PAGE.read_text("utf-8"))


if __name__ == "__main__":
    PAGE.write_text(current_page(), "utf-8", newline="\n")
