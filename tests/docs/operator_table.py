"""The table in docs/operators.md, from the registry. Run this module to rewrite it."""

import re
from collections import defaultdict

from lite2onnx.reader import builtin_operators
from lite2onnx.translate.refusals import LEFT_OUT, reason_left_out
from lite2onnx.translate.registry import translators
from tests.support.environment import ROOT

PAGE = ROOT / "docs" / "operators.md"


def table():
    ours = {name: each for name, each in translators().items() if each.function.__module__.startswith("lite2onnx.")}
    ours = {name: each for name, each in ours.items() if not each.is_internal}
    families, left_out = defaultdict(list), defaultdict(list)
    for name, each in sorted(ours.items()):
        families["custom" if each.is_custom else each.function.__module__.rpartition(".")[2].split("_")[0]].append(name)
    builtin = [name for name in builtin_operators() if not name.startswith("STABLEHLO")]
    for name in sorted({*builtin, *LEFT_OUT} - ours.keys() - {"CUSTOM"}):
        left_out[reason_left_out(name, False)].append(name)
    lines = [f"Supported: {len(ours.keys() & builtin)} of the schema's {len(builtin)} codes outside StableHLO.", ""]
    lines += ["| family | operators |", "|---|---|"]
    lines += [f"| {family} | {', '.join(names)} |" for family, names in sorted(families.items())]
    lines += ["", "| left out | why |", "|---|---|"]
    lines += [f"| {', '.join(names)} | {reason} |" for reason, names in left_out.items()]
    return "\n".join([*lines, f"| the rest of StableHLO | {reason_left_out('STABLEHLO_SORT', False)} |"])


def current_page():
    return re.sub(r"(?s)(?<=<!-- table -->\n).*(?=<!-- end)", lambda _: table() + "\n", PAGE.read_text("utf-8"))


if __name__ == "__main__":
    PAGE.write_text(current_page(), "utf-8", newline="\n")
