"""The comparison as a picture: each tool's time over LiteRT's, for each model and thread count."""

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

_STYLES = {"lite2onnx": ("#1f6feb", "o"), "OpenVINO": ("#8c8c8c", "s"), "tf2onnx": ("#d97706", "^")}
_TICKS = (0.5, 0.7, 1, 1.5, 2, 3, 5, 8)


def draw(results: dict[str, Any], path: Path) -> None:
    rows = [row for row in results["rows"] if row["ratio"]]
    models = [model for _, model in sorted({(row["kind"], row["model"]) for row in rows})]
    thread_counts = sorted({row["threads"] for row in rows}) or [1]
    figure = Figure((3 + 4 * len(thread_counts), 1.4 + 0.26 * len(models)), layout="constrained")
    panels = figure.subplots(1, len(thread_counts), sharex=True, sharey=True, squeeze=False)[0]
    for panel, threads in zip(panels, thread_counts, strict=True):
        for tool, (colour, marker) in _STYLES.items():
            if own := [row for row in rows if (row["tool"], row["threads"]) == (tool, threads)]:
                points = [row["ratio"] for row in own], [models.index(row["model"]) for row in own]
                panel.scatter(*points, c=colour, marker=marker, label=tool, zorder=3 + (tool == "lite2onnx"))
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set(
            xscale="log", title=f"{threads} thread{'s' * (threads > 1)}", xlabel="time / LiteRT's; left is faster"
        )
        panel.set_xticks(_TICKS, [f"{tick:g}" for tick in _TICKS])
        panel.minorticks_off()
        panel.grid(color="#e6e6e6")
    panels[0].set_yticks(range(len(models)), models)
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.suptitle(results["machine"], fontsize="medium")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "lite2onnx"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
