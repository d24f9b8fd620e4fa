"""Whatever stops a page from starting, it gives advice."""

import base64
import hashlib
import re

import pytest

from samebits.lab.site import build_site
from tests.lab.pages import suite_of
from tests.pipeline.cases import case

SITE = build_site([suite_of(case())])


def _in_newer_syntax(html):
    """The main script, with something that this browser cannot parse, and a policy to admit it."""
    old = re.findall(rb"<script>(.*?)</script>", html, re.DOTALL)[-1]
    new = old + b" |> %"
    before, after = (base64.b64encode(hashlib.sha256(text).digest()) for text in (old, new))
    return html.replace(old, new).replace(before, after)


@pytest.mark.parametrize("name", SITE)
@pytest.mark.parametrize(
    ("change", "before", "says"),
    [
        (bytes, "delete Map.groupBy", "too old"),
        (_in_newer_syntax, None, "SyntaxError"),
        (lambda html: html.replace(b'id="setup">{', b'id="setup">'), None, "JSON"),
    ],
    ids=["old browser", "old parser", "damaged page"],
)
def test_an_error_at_the_start_shows_advice(show, name, change, before, says):
    page = show(change(SITE[name]), before)
    assert "Update the browser" in page.inner_text("#unstarted:visible")
    assert says in page.inner_text("#unstarted-cause")
    assert page.locator("button:visible").count() == 0
    page.problems.clear()


def test_so_does_one_after_the_adapter_is_found(show):
    page = show(SITE["index.html"], "Math.floor = () => { throw new Error('no floor'); }")
    assert "no floor" in page.inner_text("#unstarted:visible")
    page.problems.clear()


@pytest.mark.parametrize("name", SITE)
def test_a_later_error_takes_nothing_away(show, name):
    page = show(SITE[name])
    page.wait_for_selector("body[data-started]")
    page.evaluate("dispatchEvent(new ErrorEvent('error', { message: 'an extension' }))")
    assert (page.is_visible("#app"), page.is_visible("#unstarted")) == (True, False)
