"""A run's measurements as a bar chart in SVG."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from samebits.bench import report
from samebits.bench.measure import Measurement, Settings


@dataclass(frozen=True)
class Bar:
    """`length` and `mark` are in the panel's units."""

    name: str
    work: str
    length: float
    mark: float | None
    text: str
    state: str


@dataclass(frozen=True)
class Panel:
    """A bar of `full` takes the whole width. A longer one is cut, and its text tells the rest."""

    title: str
    full: float
    bars: list[Bar]


def chart(settings: Settings, rows: Sequence[Measurement]) -> str:
    def bar(row: Measurement, ratio: float, mark: float | None, text: str) -> Bar:
        state = "wrong" if not row.bits.same else "missed" if mark and not row.met else "plain"
        note = {"wrong": ", WRONG BITS", "missed": ", missed"}.get(state, "")
        return Bar(row.name, row.work, ratio, mark, text + note, state)

    def speeds(wanted: Callable[[Measurement], bool]) -> list[Bar]:
        return [
            bar(row, ratio, row.target and 1 / row.target, report.times(ratio))
            for row in rows
            if wanted(row) and (ratio := row.ratio("peer", "call"))
        ]

    def costs(baseline: str) -> list[Bar]:
        marked = baseline == "native"
        return [
            bar(row, ratio, row.target if marked else None, report.surcharge(ratio))
            for row in rows
            if row.baseline == baseline and (ratio := row.ratio("device", "baseline"))
        ]

    peer = settings.peer.name
    panels = [
        Panel(
            f"Speed as a multiple of {peer}’s. Longer is better; a tick is the target",
            1.75,
            speeds(lambda row: row.group == "speed"),
        ),
        Panel(
            "Time of pinned over native. Shorter is better; a tick is One Digest’s",
            2,
            costs("native"),
        ),
        Panel("The guards: time of auto over pinned. Shorter is better", 3, costs("pinned")),
        Panel(
            f"Other operations: speed as a multiple of {peer}’s",
            1.5,
            speeds(lambda row: row.group == "others"),
        ),
    ]
    source = Path(__file__).with_name("chart.svg.j2").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(source).render(
        heading=report.heading(settings), panels=[panel for panel in panels if panel.bars]
    )
