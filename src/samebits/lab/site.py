"""Builds each page as one file that opens from a disk, and can reach no network."""

import base64
import hashlib
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from markupsafe import Markup

from samebits.atomic import write_atomically
from samebits.cases.case import Case, Suite
from samebits.errors import InputError
from samebits.evidence.format import archive
from samebits.evidence.format.bundle import (
    LATER_MEMBERS,
    LATER_TYPE,
    PREDICATE_TYPE,
    REPLAYS,
    SMALL_OUTPUT,
)
from samebits.evidence.format.causes import UNREADABLE
from samebits.evidence.format.claims import CLAIMS, outline
from samebits.evidence.format.documents import schema_of
from samebits.evidence.format.inference import ITEM_BYTES
from samebits.evidence.format.outcomes import LONGEST_TEXT
from samebits.evidence.render.claims import MOST_SHOWN
from samebits.evidence.render.report import grid
from samebits.evidence.render.report.page import GENERATOR, render
from samebits.evidence.signing.receipts import LARGEST_RECEIPT
from samebits.evidence.verify.verification import TIME_SOURCES
from samebits.pins import Pins, SuitePins
from samebits.pipeline.replay import LIMITS
from samebits.plan import SENTINEL, sha256_hex
from samebits.runners.browser import BACKEND, runner_setup
from samebits.runners.browser.scripts import link
from samebits.training.format.files import CHAIN

_PAGES = Path(__file__).parent / "pages"
_SCHEMAS = "bundle-pins envelope exceptions manifest models pins plan predicate statement"
# A report has the generator's name too. It has no script, and shows all that it quotes as text.
_MARKS = GENERATOR.encode(), b'<script type="application/json" id="setup">'

# A page's data is one string, and Chromium's longest has just under 512 MiB.
LARGEST_DATA = 500 << 20
LARGE_PAGE = 100 << 20


def build_site(suites: Sequence[Suite]) -> dict[str, bytes]:
    return {
        "index.html": lab_page(suites),
        "verify.html": verifier_page(Pins().editions.values()),
    }


def export_site(site: Mapping[str, bytes], folder: Path) -> None:
    """Replaces the pages of an earlier export, and no other file."""
    if folder.is_file():
        raise InputError(f"{folder}: this is a file; name a folder for the pages")
    for path in (folder / name for name in site):
        if path.exists() and not _is_exported(path):
            raise InputError(f"{path}: `lab --export` did not write this file; name another folder")
    for name, page in site.items():
        write_atomically(folder / name, page)


def _is_exported(path: Path) -> bool:
    page = path.read_bytes() if path.is_file() else b""
    return all(mark in page for mark in _MARKS)


def lab_page(suites: Sequence[Suite]) -> bytes:
    """It holds each plan with its pin, and the right output where that is known and small."""
    cases = []
    blobs: dict[str, bytes] = {}
    for suite in suites:
        for case in suite.cases:
            blobs |= case.plan.blobs()
            right = _right_output(case)
            reference = None if right is None else sha256_hex(right)
            if right and reference and len(right) <= SMALL_OUTPUT:
                blobs[reference] = right
            cases.append(
                {
                    "kernel": case.name,
                    "version": case.version,
                    "plan": case.plan.document(),
                    "wgslSha256": case.plan.wgsl_sha256,
                    "reference": reference,
                }
            )
    pins = [suite.pins.document() for suite in suites]
    return _page("lab", {"cases": cases, "suites": pins, "blobs": _packed(blobs)})


def _right_output(case: Case) -> bytes | None:
    if case.reference:
        return case.reference().result.data
    return b"".join(case.expected) or None


def _packed(blobs: Mapping[str, bytes]) -> dict[str, str]:
    packed, size = {}, 0
    for sha256, data in blobs.items():
        packed[sha256] = base64.b64encode(zlib.compress(data, wbits=-15)).decode()
        if (size := size + len(packed[sha256])) > LARGEST_DATA:
            raise InputError(
                f"these inputs make a page of over {LARGEST_DATA >> 20} MiB, which a browser "
                "cannot open; give the lab smaller inputs, or use `samebits run --adapter Chromium`"
            )
    return packed


def verifier_page(editions: Iterable[SuitePins]) -> bytes:
    """`editions` are the built-in pins that it trusts."""
    schemas = [*_SCHEMAS.split(), *(claim.schema for claim in CLAIMS.values())]
    setup = {
        "editions": [edition.document() for edition in editions],
        "schemas": {name: schema_of(name) for name in schemas},
        "claims": {t: claim._asdict() | {"outline": outline(claim)} for t, claim in CLAIMS.items()},
        "largestReceipt": LARGEST_RECEIPT,
        "itemBytes": ITEM_BYTES,
        "mostShown": MOST_SHOWN,
        "predicateType": PREDICATE_TYPE,
        "laterType": LATER_TYPE,
        "laterMembers": LATER_MEMBERS,
        "ofLogs": [CHAIN, REPLAYS],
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
        "chromiumBackend": BACKEND,
        "sentinel": SENTINEL,
        "longestText": LONGEST_TEXT,
        "promises": list(grid.PROMISES.items()),
    }
    scripts = (_PAGES / "start.js").read_text(encoding="utf-8"), link(_PAGES / f"{name}.js")
    digests = (hashlib.sha256(script.encode()).digest() for script in scripts)
    return render(
        f"{name}.html",
        folders=[_PAGES],
        setup={**common, **setup},
        scripts=list(map(Markup, scripts)),
        script_hashes=[Markup(base64.b64encode(digest).decode()) for digest in digests],
    ).encode()
