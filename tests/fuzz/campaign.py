"""A fuzzing run, in a child process so that a crash or a hang is a finding and not the end.

python -m tests.fuzz.campaign --count 100000 --seed 1
python -m tests.fuzz.campaign --seed 1 --replay 4711       # one mutant, with its traceback
"""

import argparse
import functools
import json
import os
import queue
import subprocess
import sys
import threading
from collections import Counter
from dataclasses import dataclass, field

from tests.support.environment import ROOT

PATIENCE_SECONDS = 60
REPORT_EVERY = 5000


@dataclass
class Findings:
    reached: Counter = field(default_factory=Counter)
    faults: dict = field(default_factory=dict)
    """By the mutant's number."""

    def __str__(self):
        count = self.reached.total() + len(self.faults)
        return f"{count:,} mutants, {len(self.faults)} faults; {dict(self.reached.most_common())}"


def campaign(
    seed, count, worker=("-m", "tests.fuzz.worker"), patience=PATIENCE_SECONDS, on_fault=None, first=0, on_progress=None
):
    findings = Findings()
    number = first
    stop = first + count
    while number < stop:
        for result in _supervised([*worker, str(seed), str(number), str(stop)], stop - number, patience):
            if "fault" in result:
                findings.faults[number] = result["fault"]
                if on_fault:
                    on_fault(number, result["fault"])
            else:
                findings.reached[result["reached"]] += 1
            number += 1
            if on_progress and number % REPORT_EVERY == 0 and number < stop:
                on_progress(findings)
    return findings


def _supervised(arguments, count, patience):
    """One result for each mutant, up to and including the one that ends the process or hangs it."""
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    command, lines = [sys.executable, *arguments], queue.SimpleQueue()
    with subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True) as child:

        def forward():
            for line in child.stdout:
                lines.put(line)
            lines.put(None)

        reader = threading.Thread(target=forward, daemon=True)
        reader.start()
        try:
            for _ in range(count):
                if (line := lines.get(timeout=patience)) is None:
                    yield {"fault": f"the process died with status {child.wait()}"}
                    return
                yield json.loads(line)
        except queue.Empty:
            yield {"fault": f"no answer in {patience} s"}
        finally:
            child.kill()
            reader.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--first", type=int, default=0, metavar="NUMBER", help="to run a campaign in slices")
    parser.add_argument("--replay", type=int, metavar="NUMBER")
    arguments = parser.parse_args()
    if arguments.replay is not None:
        from tests.fuzz.mutations import mutant
        from tests.fuzz.worker import trial

        print(trial(*mutant(arguments.seed, arguments.replay)))
        return
    show = functools.partial(print, flush=True)
    findings = campaign(arguments.seed, arguments.count, first=arguments.first, on_fault=show, on_progress=show)
    print(findings)
    sys.exit(bool(findings.faults))


if __name__ == "__main__":
    main()
