"""Times the interpreter on the whole of K2 and K3, beside the NumPy reference in the same run.

    python benchmarks/interpreter.py

A time is the process's CPU time, from the WGSL text to the output's bytes: parsing, validation and
the checks for races and bounds are all in it. It exits 1 if an output is not the published one.
"""

import sys
import time

from samebits.cases.builtin import builtin_cases
from samebits.cases.execution import run_plan
from samebits.pins import OutputPin, Pins
from samebits.runners.interpreter import InterpreterRunner

TARGET_SECONDS = {"K2": 2, "K3": 60}


def main() -> None:
    cases = {case.name: case for case in builtin_cases()}
    print(f"{'case':<6}{'interpreter':>12}{'target':>9}{'reference':>12}{'ratio':>8}")
    for name, target in TARGET_SECONDS.items():
        case = cases[name]
        assert case.reference
        start = time.process_time()
        result = run_plan(InterpreterRunner(), case.plan)
        middle = time.process_time()
        case.reference()
        ours, peer = middle - start, time.process_time() - middle
        if OutputPin.of(result) != Pins().rows[name].output:
            sys.exit(f"{name}: the interpreter gives {result.sha256}, which is not the pin")
        print(f"{name:<6}{ours:>10.2f} s{target:>7} s{peer:>10.3f} s{ours / peer:>7.0f}×")


if __name__ == "__main__":
    main()
