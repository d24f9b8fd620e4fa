"""report.html: a verdict for people, in one file with no script. docs/report.md describes it."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from samebits.evidence.format.outcomes import excuse_for
from samebits.evidence.format.records import Record, Site, hardware_first
from samebits.evidence.render.claims import inference_tables
from samebits.evidence.render.controls import likenesses
from samebits.evidence.render.report import grid
from samebits.evidence.render.summary import tally
from samebits.evidence.verify.verification import TIME_SOURCES, Verification, counted
from samebits.terminal import printable
from samebits.version import VERSION

FOLDER = Path(__file__).parent

# In page.html, and so in every page that we write.
GENERATOR = '<meta name="generator" content="samebits">'


def render_report(verification: Verification) -> str:
    bundle, manifest = verification.bundle, verification.manifest
    sites = hardware_first(manifest.sites)
    columns = _columns(sites, manifest.records)
    replay_sites = dict.fromkeys(record.site for record in verification.replayed)
    columns += _columns(replay_sites, verification.replayed, first=len(columns) + 1, replay=True)
    rows = [
        grid.make_row(
            kernel,
            [[c.records[kernel]] if kernel in c.records else [] for c in columns],
            bundle.pins.get(kernel),
        )
        for kernel in sorted(bundle.pins.keys() | manifest.cases.keys())
    ]
    placed = [(column, record) for column in columns for record in column.records.values()]
    return render(
        "report.html",
        verification=verification,
        columns=columns,
        rows=grid.by_contract(rows),
        controls=dict(zip(manifest.sites, likenesses(manifest.rows), strict=True)),
        probes=[(c, probe) for c in columns if not c.replay and (probe := manifest.probe(c.site))],
        differences=[(column, record) for column, record in placed if record.first_difference],
        reasons=_reasons(placed),
        models=[
            (k, each.description, inference_tables(each.inference))
            for k, each in verification.imported.items()
        ],
        excuses=[
            (column, record, excuse_for(record, bundle.pins[record.kernel], bundle.exceptions))
            for column, record in placed
            if record.outcome == "exception"
        ],
    )


def render(template: str, *, folders: Iterable[Path] = (), **values: object) -> str:
    """A template from this folder or from `folders`. Every value is shown as text."""
    return _environment(*folders).get_template(template).render(values)


@cache
def _environment(*folders: Path) -> Environment:
    environment = Environment(
        loader=FileSystemLoader([*folders, FOLDER]),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(counted=counted, tally=tally, look=grid.look, version=VERSION)
    groups = [grid.WRONG, grid.TWO_PINS, grid.UNEVEN, *grid.PROMISES.items()]
    environment.globals.update(promises=grid.PROMISES, groups=groups, time_sources=TIME_SOURCES)
    return environment


def _as_text(value: object) -> object:
    """Escaping stops markup. This stops a name from hiding or reordering the text around it."""
    return value if isinstance(value, Markup) else printable(value, lines=True)


def _columns(
    sites: Iterable[Site], records: Iterable[Record], *, first: int = 1, replay: bool = False
) -> list[grid.Column]:
    own: dict[Site, dict[str, Record]] = {site: {} for site in sites}
    for record in records:
        own[record.site][record.kernel] = record
    return [grid.Column(n, site, own[site], replay) for n, site in enumerate(own, first)]


def _reasons(
    placed: Iterable[tuple[grid.Column, Record]],
) -> list[tuple[grid.Column, str, str, list[str]]]:
    """The cases that share an adapter, an outcome and a reason, with the failures first."""
    groups: dict[tuple[grid.Column, str, str], list[str]] = {}
    for column, record in placed:
        if record.reason and record.outcome != "exception":
            reason = "\n".join((record.reason, *record.compile_errors))
            groups.setdefault((column, record.shown, reason), []).append(record.kernel)
    ranked = sorted(groups, key=lambda key: key[1] in ("skip", "observed"))
    return [(*key, groups[key]) for key in ranked]
