"""Builds each page as one file that opens from a disk, and can reach no network."""

import base64
import hashlib
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from markupsafe import Markup

from samebits.errors import InputError
from samebits.evidence import archive
from samebits.evidence.atomic import write_atomically
from samebits.evidence.bundle import PREDICATE_TYPE, SMALL_OUTPUT
from samebits.evidence.causes import UNREADABLE
from samebits.evidence.outcomes import LONGEST_TEXT
from samebits.evidence.report import GENERATOR, grid, render
from samebits.evidence.verification import TIME_SOURCES
from samebits.pins import Pins, SuitePins
from samebits.plan import SENTINEL
from samebits.resources import ROOT
from samebits.runners.browser import runner_setup
from samebits.runners.browser.scripts import link
from samebits.suite.case import Suite
from samebits.suite.replay import LIMITS

_PAGES = Path(__file__).parent / "pages"
_SCHEMAS = "bundle-pins envelope exceptions manifest pins plan predicate statement"


def build_site(suites: Sequence[Suite]) -> dict[str, bytes]:
    return {"index.html": lab_page(suites), "verify.html": verifier_page(Pins().editions.values())}


def export_site(site: Mapping[str, bytes], folder: Path) -> None:
    """Replaces the pages of an earlier export, and no other file."""
    if folder.is_file():
        raise InputError(f"{folder}: this is a file; name a folder for the pages")
    for path in (folder / name for name in site):
        if path.exists() and GENERATOR.encode() not in path.read_bytes():
            raise InputError(f"{path}: samebits did not write this file; name another folder")
    for name, page in site.items():
        write_atomically(folder / name, page)


def lab_page(suites: Sequence[Suite]) -> bytes:
    """It holds each plan with its pin, and the reference's output where that is small."""
    cases = []
    blobs: dict[str, bytes] = {}
    for suite in suites:
        for case in suite.cases:
            blobs |= case.plan.blobs()
            reference = case.reference().result if case.reference else None
            if reference and len(reference.data) <= SMALL_OUTPUT:
                blobs[reference.sha256] = reference.data
            cases.append(
                {
                    "kernel": case.name,
                    "version": case.version,
                    "plan": case.plan.document(),
                    "wgslSha256": case.plan.wgsl_sha256,
                    "reference": reference.sha256 if reference else None,
                }
            )
    packed = {h: base64.b64encode(zlib.compress(b, wbits=-15)).decode() for h, b in blobs.items()}
    pins = [suite.pins.document() for suite in suites]
    return _page("lab", {"cases": cases, "suites": pins, "blobs": packed})


def verifier_page(editions: Iterable[SuitePins]) -> bytes:
    """`editions` are the built-in pins that it trusts."""
    files = {name: ROOT / "schemas" / f"{name}.schema.json" for name in _SCHEMAS.split()}
    setup = {
        "editions": [edition.document() for edition in editions],
        "schemas": {name: json.loads(path.read_bytes()) for name, path in files.items()},
        "predicateType": PREDICATE_TYPE,
        "mostMembers": archive.MOST_MEMBERS,
        "largestBundle": archive.LARGEST_BUNDLE,
        "largestText": archive.LARGEST_TEXT,
        "unreadable": UNREADABLE,
        "timeSources": TIME_SOURCES,
        "wrong": grid.WRONG,
    }
    return _page("verify", setup)


def _page(name: str, setup: Mapping[str, Any]) -> bytes:
    common = {
        "runner": runner_setup(),
        "replay": asdict(LIMITS),
        "sentinel": SENTINEL,
        "longestText": LONGEST_TEXT,
        "promises": list(grid.PROMISES.items()),
    }
    script = link(_PAGES / f"{name}.js")
    return render(
        f"{name}.html",
        folders=[_PAGES],
        setup={**common, **setup},
        script=Markup(script),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    ).encode()
