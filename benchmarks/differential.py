"""Runs seeded random programs in the interpreter and on every adapter, and compares the bytes.

    python -m benchmarks.differential 0 200 [--harden soft|auto] [--adapter TEXT] [--keep FOLDER]

Odd seeds also use what OpenGL is known to get wrong, so OpenGL adapters are given the even ones.
With `--harden`, the programs have floats and atomics too, avoid nothing, and go to every adapter.
With `--integers` as well, they are the plain programs, hardened. It exits 1 if any program differs.
The tests run the first few seeds.
"""

import argparse
import sys
from contextlib import closing
from pathlib import Path

from samebits.cases.execution import run_plan
from samebits.cases.user import write_suite
from samebits.errors import DeviceError, Unsupported
from samebits.runners.interpreter import InterpreterRunner
from samebits.runners.isolated import IsolatedRunner, list_adapters, matching
from tests.wgsl.kernels import hardened
from tests.wgsl.programs import random_float_plan, random_plan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("first", type=int)
    parser.add_argument("end", type=int)
    parser.add_argument("--adapter", action="append", default=[])
    parser.add_argument("--keep", type=Path, help="write each program that differs as a suite")
    parser.add_argument("--harden", choices=("soft", "auto"))
    parser.add_argument("--integers", action="store_true")
    options = parser.parse_args()
    floats, plans, answers = bool(options.harden) and not options.integers, {}, {}
    for seed in range(options.first, options.end):
        plan = random_float_plan(seed) if floats else random_plan(seed, hazards=seed % 2 == 1)
        answers[seed] = run_plan(InterpreterRunner(floats=floats), plan)
        plans[seed] = hardened(plan, options.harden) if options.harden else plan
    differing = set()
    for adapter in matching(list_adapters(browser=True), options.adapter):
        every = options.harden or "OpenGL" not in adapter.backend
        seeds = [seed for seed in plans if every or seed % 2 == 0]
        wrong = []
        with closing(IsolatedRunner(adapter)) as runner:
            for seed in seeds:
                try:
                    wrong += [seed] if run_plan(runner, plans[seed]) != answers[seed] else []
                except Unsupported as error:
                    print(f"{adapter.name}: {error}", file=sys.stderr)
                    seeds = []
                    break
                except DeviceError as error:
                    print(f"{adapter.name}: seed {seed}: {error}", file=sys.stderr)
                    wrong.append(seed)
        print(
            f"{adapter.name}: {len(seeds) - len(wrong)} of {len(seeds)} agree", *wrong, flush=True
        )
        differing.update(wrong)
    for seed in sorted(differing) if options.keep else ():
        write_suite(options.keep / f"seed-{seed}", {"main": plans[seed]}, {"main": answers[seed]})
    sys.exit(bool(differing))


if __name__ == "__main__":
    main()
