"""`samebits bench`: times the library beside torch or NumPy, and checks the bits that it timed."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from samebits.bench import report
from samebits.bench.chart import chart
from samebits.bench.measure import Measurement, Settings, measure
from samebits.bench.peers import peer_of
from samebits.bench.rows import select
from samebits.errors import DeviceError, InputError, Refused
from samebits.runtime import choosing
from samebits.terminal import progress

_SOFTWARE_SCALE = 1 / 4096


def command(
    rows: Annotated[
        list[str] | None,
        Argument(metavar="[ROW]...", help="Names, groups or patterns such as 'matmul*'."),
    ] = None,
    device: Annotated[str, Option(metavar="NAME", help="Part of an adapter's name.")] = "auto",
    out: Annotated[Path, Option(metavar="DIR", help="Where bench.json and bench.svg go.")] = Path(
        "results/bench"
    ),
    scale: Annotated[
        float | None,
        Option(metavar="F", help="The fraction of the work to do: 1, or in software 1/4096."),
    ] = None,
    check_all: Annotated[
        bool, Option("--check-all", help="Check by NumPy, not the compiled CPU. It takes minutes.")
    ] = False,
    profile: Annotated[bool, Option("--profile", help="Also time each dispatch.")] = False,
    list_rows: Annotated[bool, Option("--list", help="List the rows, and run none.")] = False,
) -> None:
    """Time the library's operations beside torch on CUDA, or else NumPy.

    The exit code is 1 if any result had the wrong bits. A missed target does not change it.
    """
    chosen = select(rows or [])
    if scale is not None and not 0 < scale <= 1:
        raise InputError(f"--scale must be above 0 and at most 1, not {scale}")
    if list_rows:
        width = max(len(row.name) for row in chosen) + 2
        for row in chosen:
            print(f"{row.name:{width}}{row.group:8}{row.work(1).label}")
        return
    adapter = choosing.device(device).adapter
    if adapter is None:
        raise InputError("the benchmark needs an adapter: `samebits adapters` lists them")
    out.mkdir(parents=True, exist_ok=True)
    scale = scale or (1 if adapter.substrate == "hardware" else _SOFTWARE_SCALE)
    witness = choosing.device("reference" if check_all else "cpu")
    settings = Settings(adapter, peer_of(adapter), scale, witness, profile)

    progress(report.heading(settings))
    done: list[Measurement] = []
    failures = []
    for number, row in enumerate(chosen, 1):
        started = time.perf_counter()
        try:
            done.append(measure(row, settings))
        except DeviceError as error:
            failures.append(f"{row.name}: {error}")
            progress(f"[{number}/{len(chosen)}] {row.name} could not run")
            continue
        # Written as it goes, so that a run that is cut short loses only one row.
        (out / "bench.json").write_text(report.document(settings, done), encoding="utf-8")
        (out / "bench.svg").write_text(chart(settings, done), encoding="utf-8")
        each, took = done[-1].times["call"].seconds, time.perf_counter() - started
        progress(f"[{number}/{len(chosen)}] {row.name}: {report.duration(each)} ({took:.1f} s)")
    if done:
        print(report.tables(settings, done))
        progress(f"wrote {out / 'bench.json'} and {out / 'bench.svg'}")
    if wrong := [row.name for row in done if not row.bits.same]:
        raise Refused("\n".join([f"wrong bits on {adapter.name}: {', '.join(wrong)}", *failures]))
    if failures:
        raise DeviceError("\n".join([*failures, "a smaller --scale needs less memory"]))
