"""`samebits compare`: verifies many signers' bundles, and sets them in one grid."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from samebits.atomic import write_output
from samebits.cli import trust
from samebits.errors import InputError
from samebits.evidence.compare.comparison import compare_bundles, in_grid
from samebits.evidence.render.hardware import write_table
from samebits.evidence.render.overview import overview_document, overview_lines
from samebits.terminal import progress
from samebits.training.format.files import is_log
from samebits.verdicts.request import Request

_FLAGS = ("--allow-exceptions", "--json")


def command(
    bundles: Annotated[
        list[Path], Argument(metavar="BUNDLE...", help="Zips, their folders, or two training logs.")
    ],
    key: trust.Keys = None,
    pins: trust.PinsFiles = None,
    allow_exceptions: trust.AllowExceptions = False,
    tsa_root: trust.TsaRoot = None,
    report: Annotated[
        Path | None, Option("--report", "--html", metavar="FILE", help="Write it as HTML too.")
    ] = None,
    readme: Annotated[
        Path | None, Option(metavar="FILE", help="Rewrite the hardware table in a Markdown file.")
    ] = None,
    as_json: trust.AsJson = False,
) -> None:
    """Verify each bundle, and show one grid of cases by adapters, with who signed what.

    After the bundles, one --key takes any number of keys. It exits 0 only if every bundle
    verifies and no two of them disagree. Of two training logs, it says where the runs part.
    """
    paths = list(map(Path, trust.expanded(bundles)))
    request = Request(
        key=trust.expanded(key),
        pins=tuple(map(Path, trust.expanded(pins))),
        allow_exceptions=allow_exceptions,
        tsa_root=tsa_root,
        report=report,
    )
    if any(map(is_log, paths)):
        from samebits.verdicts.logs import compare

        if readme:
            raise InputError("--readme does not apply to a log")
        verdict = compare(paths, request)
        print(json.dumps(verdict.document, indent=2) if as_json else verdict)
        raise Exit(verdict.exit_code)
    policy = request.policy()
    request.check_report([*paths, readme])
    comparison = compare_bundles(paths, policy)
    if report:
        from samebits.evidence.render.report.overview import render_overview

        write_output(report, render_overview(comparison).encode())
        progress(f"wrote {report}")
    if readme and (comparison.refused or not all(map(in_grid, comparison.entries))):
        progress(f"{readme} is left as it was, since its table would lack a bundle")
    elif readme:
        write_table(readme, comparison)
        progress(f"wrote the table in {readme}")
    if as_json:
        print(json.dumps(overview_document(comparison), indent=2))
    else:
        print(*overview_lines(comparison), sep="\n")
    raise Exit(comparison.exit_code)


def rewrite(words: list[str]) -> list[str]:
    """Spells `BUNDLE --key A B`, as a shell expands `--key keys/*`, with a --key for each key.

    Only its place makes a word a key. Were it told by its contents, a stranger's key that came
    among the bundles would be trusted. In `--key A BUNDLE`, then, --key takes one word.
    """
    spelt: list[str] = []
    has_bundle = in_keys = is_value = False
    for index, word in enumerate(words):
        if is_value:
            is_value = False
        elif word == "--":
            return [*spelt, *words[index:]]
        elif word.startswith("-"):
            in_keys = has_bundle and word == "--key"
            is_value = "=" not in word and word not in _FLAGS
        elif in_keys:
            spelt.append("--key")
        else:
            has_bundle = True
        spelt.append(word)
    return spelt
