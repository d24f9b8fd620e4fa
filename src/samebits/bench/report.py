"""A run's measurements as JSON, and as Markdown tables that also read well in a terminal."""

import json
import math
import platform
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime

from samebits.bench.measure import Measurement, Settings
from samebits.bench.work import Group
from samebits.terminal import printable
from samebits.version import VERSION

BENCH_VERSION = 2

Column = tuple[str, Callable[[Measurement], str]]


def document(settings: Settings, rows: Sequence[Measurement]) -> str:
    adapter, peer = settings.adapter, settings.peer
    run = {
        "benchVersion": BENCH_VERSION,
        "samebits": VERSION,
        "time": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "platform": platform.platform(),
        "adapter": {"name": adapter.name, "key": adapter.key, "substrate": adapter.substrate},
        "peer": {"name": peer.name, "version": peer.version, "device": peer.device},
        "scale": settings.scale,
        "rows": [{_camel(k): v for k, v in asdict(row).items()} | {"met": row.met} for row in rows],
    }
    return json.dumps(run, indent=1, ensure_ascii=False) + "\n"


def _camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))


def heading(settings: Settings) -> str:
    peer = settings.peer
    scaled = "" if settings.scale == 1 else f", at {settings.scale:.3g} of the full work"
    return printable(
        f"{settings.adapter.name} beside {peer.name} {peer.version} on {peer.device}{scaled}"
    )


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def times(ratio: float | None) -> str:
    """To two decimal places, or as many as two significant digits need."""
    return f"{ratio:.{max(2, 1 - math.floor(math.log10(ratio)))}f}×" if ratio else ""


def surcharge(ratio: float | None) -> str:
    return "" if ratio is None else f"{round(100 * (ratio - 1)):+d}%"


def _time(name: str) -> Callable[[Measurement], str]:
    return lambda row: duration(row.times[name].seconds)


def _target(row: Measurement) -> str:
    if row.target is None:
        return ""
    limit = surcharge(row.target) if row.group == "price" else f"{1 / row.target:.2g}×"
    return f"{limit} {'met' if row.met else 'missed'}"


def _bits(row: Measurement) -> str:
    return f"as on {row.bits.against}" if row.bits.same else "WRONG"


def _columns(peer: str) -> dict[Group, tuple[str, list[Column]]]:
    beside: list[Column] = [
        ("samebits", _time("call")),
        (peer, _time("peer")),
        ("Speed", lambda row: times(row.ratio("peer", "call"))),
    ]
    guards: Column = ("Guards", lambda row: surcharge(row.ratio("device", "baseline")))
    memory: Column = ("Memory", lambda row: times(row.peak_bytes / row.data_bytes))
    tenfold: Column = ("10× work", lambda row: f"{row.tenfold:.1f}×" if row.tenfold else "")
    price: list[Column] = [
        ("pinned", _time("device")),
        ("native", _time("baseline")),
        ("Price", lambda row: surcharge(row.ratio("device", "baseline"))),
        ("One Digest", _target),
    ]
    return {
        "speed": ("Speed", [*beside, ("Target", _target), guards, memory, tenfold]),
        "price": ("The price of pinning", price),
        "guards": ("Peaked and masked inputs", [*beside, guards, memory]),
        "others": ("Other operations", [*beside, memory]),
    }


def tables(settings: Settings, rows: Sequence[Measurement]) -> str:
    parts = [heading(settings)]
    for group, (title, middle) in _columns(settings.peer.name).items():
        columns: list[Column] = [
            ("Row", lambda r: r.name),
            ("Work", lambda r: r.work),
            *middle,
            ("Bits", _bits),
        ]
        if cells := [[cell(row) for _, cell in columns] for row in rows if row.group == group]:
            parts += [f"### {title}", _table([[name for name, _ in columns], *cells])]
    if steps := list(_steps(rows)):
        parts += ["### Dispatches", _table([["Row", "Time", "Workgroups", "Module"], *steps])]
    return "\n\n".join(parts)


def _steps(rows: Sequence[Measurement]) -> Iterator[list[str]]:
    for row in rows:
        for step in row.profile:
            grid = "×".join(map(str, step.workgroups))
            yield [row.name, duration(step.seconds), grid, step.module]


def _table(lines: Sequence[Sequence[str]]) -> str:
    """Columns with nothing under their heading are left out."""
    columns = [column for column in zip(*lines, strict=True) if any(column[1:])]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    head, *body = zip(*padded, strict=True)
    rule = tuple("-" * len(cell) for cell in head)
    return "\n".join(f"| {' | '.join(line)} |" for line in (head, rule, *body))
