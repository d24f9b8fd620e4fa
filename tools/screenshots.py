"""Takes docs/report.png and docs/log.png from what is published, and docs/lab.png from the lab.

Usage: python tools/screenshots.py results/published/NAME
"""

import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from samebits.evidence.render.report.page import render_report
from samebits.evidence.verify.verification import verify_bundle
from samebits.gate.checking import run_gate
from samebits.lab.site import lab_page
from samebits.resources import ROOT
from samebits.runners.browser import launch_chromium
from samebits.verdicts.api import verify
from samebits.verdicts.request import Request


def main(published: Path) -> None:
    policy = Request(key=(str(published / "key.pub"),)).policy()
    report = render_report(verify_bundle(published / "evidence.zip", policy))
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        page = launch_chromium(playwright).new_page(viewport={"width": 1280, "height": 1300})
        page.set_content(report)
        page.screenshot(path=ROOT / "docs" / "report.png")

        log = published.parent / "logs" / "sorter"
        verify(log, key=f"{log}.pub", steps="251:500", report=(plot := Path(folder) / "log.html"))
        page.set_viewport_size({"width": 1280, "height": 1220})
        page.goto(plot.as_uri())
        page.screenshot(path=ROOT / "docs" / "log.png")

        (lab := Path(folder) / "index.html").write_bytes(lab_page([run_gate(print)]))
        page.set_viewport_size({"width": 1280, "height": 900})
        page.goto(lab.as_uri())
        page.click("#run")
        page.wait_for_selector("#manifest", timeout=0)
        page.screenshot(path=ROOT / "docs" / "lab.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
