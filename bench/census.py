"""Which models each pass changes. A pass that no published model needs does not earn its lines.

python -m bench.census MODELS
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from lite2onnx import Lite2OnnxError, targets
from lite2onnx.options import Options
from lite2onnx.passes.scope import operators_of
from lite2onnx.program import load
from lite2onnx.targets import Target
from lite2onnx.translate.support import check_supported

_TARGETS = (
    targets.for_cpu(16, signed_weights=True, fuses_hard_sigmoid=True),
    targets.for_cpu(8),
    *map(targets.for_provider, ("cuda", "directml", "coreml", "webgpu")),
)
_ON_REQUEST = {"apply_batch", "apply_float16", "dequantize_pixels", "products_on_integer_kernels"}
"""Passes that do what an option asks for."""
_MODELS_NAMED = 3


def passes_that_change(path: Path, target: Target) -> Iterator[str]:
    program = target.prepare(load(path, Options()))
    check_supported(program.entry)
    for rewrite in target.passes:
        before = operators_of(program)
        program = rewrite(program)
        if operators_of(program) != before:
            yield rewrite.name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path, help=".tflite files, or folders of them")
    given = parser.parse_args().models
    paths = [path for each in given for path in (sorted(each.rglob("*.tflite")) if each.is_dir() else [each])]
    changed: dict[str, set[str]] = {each.name: set() for target in _TARGETS for each in target.passes}
    for path in paths:
        try:
            for target in _TARGETS:
                for name in passes_that_change(path, target):
                    changed[name].add(path.stem)
        except Lite2OnnxError as error:
            print(f"{path.stem} is left out: {str(error).splitlines()[0]}")
    for name, models in changed.items():
        if name not in _ON_REQUEST:
            print(f"{name:32}{len(models):3}  {', '.join(sorted(models)[:_MODELS_NAMED])}")


if __name__ == "__main__":
    main()
