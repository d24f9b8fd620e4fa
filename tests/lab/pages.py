"""Works the pages as a visitor does."""

import json

from samebits.cases.case import Suite
from samebits.pins import SuitePins
from tests.pipeline.cases import pin

DONE = "#verdict:not(.busy)"
MARKUP = "</script><img src=x onerror=alert(1)><!--<script>\u202e"


def upload(name, data):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def verdict(page, seconds=None):
    """What verify.html says once it has finished, in the form of `samebits verify --json`."""
    return json.loads(page.text_content(f"{DONE} #json", timeout=seconds and 1000 * seconds))


def verify(page, data, key):
    page.fill("#key", key)
    page.set_input_files("#bundle", upload("evidence.zip", data))
    return verdict(page)


def run_lab(page, seconds=None):
    """The manifest's bytes, as the page offers them for download."""
    page.click("#run")
    page.wait_for_selector("#manifest", timeout=seconds and 1000 * seconds)
    with page.expect_download() as download:
        page.click("#download")
    return download.value.path().read_bytes()


def suite_of(*cases):
    return Suite(cases, SuitePins("tiny", {case.name: pin(case) for case in cases}))
