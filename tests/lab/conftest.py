"""A real Chromium, and pages in it that must stay quiet and offline."""

import pytest
from playwright.sync_api import sync_playwright

from samebits.runners.browser import launch_chromium

SECONDS = 30
VIEWPORT = {"width": 800, "height": 600}


@pytest.fixture(scope="module")
def chromium():
    """It lasts for a module: Playwright holds the thread's event loop, which Snakemake needs."""
    with sync_playwright() as playwright:
        browser = launch_chromium(playwright)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def tab(chromium):
    """One tab, since a new one costs a process. `problems` has all that it should never do."""
    page = chromium.new_page()
    page.set_default_timeout(1000 * SECONDS)
    page.problems = []
    page.on("pageerror", lambda error: page.problems.append(str(error)))
    page.on("dialog", lambda dialog: (page.problems.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda said: said.type == "error" and page.problems.append(said.text))
    page.on(
        "request",
        lambda asked: asked.is_navigation_request() or page.problems.append(asked.url),
    )
    return page


@pytest.fixture
def page(tab):
    tab.problems.clear()
    tab.set_viewport_size(VIEWPORT)
    yield tab
    assert tab.problems == []


@pytest.fixture
def show(page, tmp_path):
    """Opens a page's bytes from a file. `before` is a script that runs ahead of the page's own."""

    def open_page(html, before=None):
        path = tmp_path / "page é.html"
        if before:  # Ahead of the security policy too, which would forbid it.
            html = html.replace(b"<head>", f"<head><script>{before}</script>".encode(), 1)
        path.write_bytes(html)
        page.goto(path.as_uri())
        return page

    return open_page
