"""Works the pages as a visitor does."""

import json

DONE = "#verdict:not(.busy)"


def upload(name, data):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def verdict(page):
    """What verify.html says once it has finished, in the form of `samebits verify --json`."""
    return json.loads(page.text_content(f"{DONE} #json"))


def verify(page, data, key):
    page.fill("#key", key)
    page.set_input_files("#bundle", upload("evidence.zip", data))
    return verdict(page)


def run_lab(page):
    """The manifest's bytes, as the page offers them for download."""
    page.click("#run")
    page.wait_for_selector("#manifest")
    with page.expect_download() as download:
        page.click("#download")
    return download.value.path().read_bytes()
