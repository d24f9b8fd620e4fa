"""A log's page: the verdict, the loss with what was replayed, and the graphs. It has no script."""

from collections.abc import Sequence
from pathlib import Path

from samebits.evidence.render.report.page import render
from samebits.training.format.chain import Chain
from samebits.training.report.plot import plot_of
from samebits.training.telling import Account

_FOLDERS = [Path(__file__).parent]


def render_account(account: Account) -> str:
    bands = [("replayed", each.confirmed) for each in account.replays]
    failed = [each.confirmed.stop for each in account.replays if each.fault]
    plot = plot_of([account.chain], bands, failed)
    return render("log.html", folders=_FOLDERS, account=account, plot=plot)


def render_parting(
    headline: str, detail: str, chains: Sequence[Chain], names: Sequence[str], step: int | None
) -> str:
    plot = plot_of(chains, [], [] if step is None else [step])
    runs = list(zip(names, chains, strict=True))
    values = {"headline": headline, "detail": detail, "runs": runs, "parts": step is not None}
    return render("parting.html", folders=_FOLDERS, plot=plot, **values)
