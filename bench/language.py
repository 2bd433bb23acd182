"""A language model that litert-torch exported, in a Runner with `precision="int8"` and in LiteRT, on one thread.

    python -m bench.language MODEL.tflite --prompt 1 9690 198 [--expected 504 3575 ...]

`--expected` is what the float model generates after the prompt. Each tool is fed those tokens, and is scored on how
often it would have chosen the next one itself.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

import lite2onnx
from bench.measure import interleaved, machine, peak_memory_mb

Arrays: TypeAlias = Mapping[str, Any]


class Signatures(NamedTuple):
    prefill: Callable[..., Arrays]
    decode: Callable[..., Arrays]


def empty_prefill(runner: lite2onnx.Runner, prompt: Sequence[int]) -> dict[str, Any]:
    inputs = {info.name: np.zeros([size or 1 for size in info.shape], info.dtype) for info in runner.inputs}
    inputs["tokens"][0, : len(prompt)] = prompt
    inputs["input_pos"][:] = range(inputs["input_pos"].size)
    return inputs


def decode_inputs(results: Arrays, token: int, position: int) -> dict[str, Any]:
    cache = {name: value for name, value in results.items() if name.startswith("kv_cache")}
    return {"tokens": np.array([[token]], np.int32), "input_pos": np.array([position], np.int32), **cache}


def agreement(tool: Signatures, prefill_inputs: Arrays, prompt: Sequence[int], expected: Sequence[int]) -> int:
    results = tool.prefill(**prefill_inputs)
    count = 0
    fed = [prompt[-1], *expected]
    for step, wanted in enumerate(expected):
        results = tool.decode(**decode_inputs(results, fed[step], len(prompt) - 1 + step))
        count += int(results["logits"].argmax()) == wanted
    return count


def in_litert(model: Path, prefill_key: str) -> Signatures:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(model), num_threads=1)
    return Signatures(interpreter.get_signature_runner(prefill_key), interpreter.get_signature_runner("decode"))


def compare(what: str, calls: Mapping[str, Callable[[], object]], seconds: float) -> None:
    medians = {name: statistics.median(times) for name, times in interleaved(calls, seconds, burst=2).items()}
    times = ", ".join(f"{name} {ms:.1f} ms" for name, ms in medians.items())
    print(f"{what}: {times}; ratio {medians['lite2onnx'] / medians['LiteRT']:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--prompt", nargs="+", type=int, default=[1])
    parser.add_argument("--expected", nargs="+", type=int, default=[])
    parser.add_argument("--seconds", type=float, default=6, help="for each signature")
    args = parser.parse_args()
    print(machine())

    begun = time.process_time()
    decode = lite2onnx.Runner(args.model, signature="decode", device="cpu", threads=1, precision="int8")
    prefill_key = next(key for key in decode.signatures if key.startswith("prefill"))
    prefill = decode.signature(prefill_key)
    print(f"opening both signatures: {time.process_time() - begun:.0f} s of CPU, a peak of {peak_memory_mb()} MB")
    print(*(attempt.detail for attempt in (decode.attempts[-1], prefill.attempts[-1])), sep="; ")

    tools = {"lite2onnx": Signatures(prefill.run, decode.run), "LiteRT": in_litert(args.model, prefill_key)}
    first = empty_prefill(prefill, args.prompt[:-1])
    second = decode_inputs(prefill.run(**first), args.prompt[-1], len(args.prompt) - 1)
    compare(prefill_key, {name: partial(tool.prefill, **first) for name, tool in tools.items()}, args.seconds)
    compare("decode", {name: partial(tool.decode, **second) for name, tool in tools.items()}, args.seconds)
    for name, tool in tools.items() if args.expected else ():
        count = agreement(tool, first, args.prompt, args.expected)
        print(f"{name} chooses {count} of the {len(args.expected)} expected tokens")


if __name__ == "__main__":
    main()
