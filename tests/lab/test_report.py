"""report.html and the page of `compare`, as Chromium shows them."""

from dataclasses import replace

import pytest

from samebits.evidence.compare.comparison import compare_bundles
from samebits.evidence.format.records import Difference
from samebits.evidence.render.report.overview import render_overview
from samebits.evidence.render.report.page import render_report
from samebits.evidence.verify.verification import verify_bundle
from samebits.plan import sha256_hex
from tests.evidence.corpus import DOUBLE, PROBE, SAMPLES, excused, user
from tests.evidence.runs import BUILT_IN, GPU, SIGNER, SOFT, WRONG, Run, gave

AUTHENTIC = [name for name, sample in SAMPLES.items() if sample.exit_code in (0, 3)]
DIFFERENCE = Difference("scale", 0, "main", "y", 2, "0x3f800000", "0x3f800003", 3, 1, 4)

# An exception, a failure with its first difference, a skip, a divergent control and a probe.
_EXCUSED = excused(extras={"probes": {GPU: PROBE}})
EVENTFUL = replace(
    _EXCUSED,
    events={
        **_EXCUSED.events,
        ("triple", SOFT): lambda case: gave(WRONG)(case) | {"first_difference": DIFFERENCE},
        ("drift", GPU): gave(WRONG),
    },
)

# The least contrast of any text with what is behind it, as WCAG 2 reckons it.
_LEAST_CONTRAST = """() => {
  const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const linear = (c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
  const light = (colour) => 0.05 +
    [0.2126, 0.7152, 0.0722].reduce((sum, w, n) => sum + w * linear(channels(colour)[n] / 255), 0);
  const behind = (node) => {
    const colour = getComputedStyle(node).backgroundColor;
    return channels(colour)[3] === 0 ? behind(node.parentElement) : colour;
  };
  return Math.min(...[...document.body.querySelectorAll("*")].map((node) => {
    const pair = [light(getComputedStyle(node).color), light(behind(node))];
    return node.matches("i") ? 21 : Math.max(...pair) / Math.min(...pair);
  }));
}"""


@pytest.fixture
def saved(tmp_path):
    def save(data):
        (path := tmp_path / f"{sha256_hex(data)}.zip").write_bytes(data)
        return path

    return save


@pytest.fixture
def report(saved):
    return lambda data, sample=SAMPLES["good"]: render_report(
        verify_bundle(saved(data), sample.policy)
    ).encode()


@pytest.fixture(params=["report", "comparison"])
def either(request, report, saved):
    def render(data):
        if request.param == "report":
            return report(data)
        return render_overview(compare_bundles([saved(data)], SAMPLES["good"].policy)).encode()

    return render


def test_only_a_bundle_that_verifies_looks_as_if_it_does(report):
    for name in AUTHENTIC:
        sample = SAMPLES[name]
        html = report(sample.build(), sample).decode()
        assert ('class="verdict bad"' in html) == bool(sample.exit_code), name
        assert ("Verified" in html) != bool(sample.exit_code), name
        assert "<script" not in html, name


def test_it_opens_with_the_verdict_and_what_it_rests_on(report, show):
    text = show(report(SAMPLES["good"].build())).inner_text("main > :first-child")
    facts = "Verified: 3 cases", "1 hardware adapter", "1 software adapter", SIGNER, "own claim"
    assert [fact for fact in facts if fact not in text] == []
    page = show(report(SAMPLES["software only"].build()))
    assert page.inner_text("h1").startswith("No hardware adapter ran.")


def test_it_says_why(report, show):
    page = show(report(EVENTFUL.zip()))
    sections = page.locator("main > section").evaluate_all("all => all.map((each) => each.id)")
    assert sections == ["verdict", "adapters", "cases", "probe", "differences", "reasons", "limits"]
    for section, facts in {
        "probe": ("Fuses a·b + c\tyes", "exp\t2 ulps", "registers\tholds", "1365 of 4096"),
        "differences": ("triple", "y[2]", "dispatch 0", "0x3f800000", "0x3f800003", "3 ulps"),
        "reasons": ("a known driver bug", "https://example.org/bug", "it lacks a feature"),
    }.items():
        text = page.inner_text(f"#{section}")
        assert [fact for fact in facts if fact not in text] == []


def test_equal_hashes_and_outcomes_are_told_without_colour(either, show):
    page = show(either(EVENTFUL.zip()))
    cells = page.locator(
        'xpath=//table[@class="grid"]//tr[th = "double integer"]/td'
    ).all_text_contents()
    right, wrong = sha256_hex(DOUBLE.data)[:8], sha256_hex(WRONG)[:8]
    assert cells == [right, f"B{wrong}", f"A{right}", f"A{right}"]
    signs = page.locator(".grid .mark").evaluate_all(
        "all => all.map((mark) => [mark.ariaLabel, getComputedStyle(mark, '::before').content])"
    )
    assert len(dict(signs)) == len({sign for _, sign in signs}) == 4


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_can_be_read_on_a_phone(either, show, scheme):
    page = show(either(EVENTFUL.zip()))
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme=scheme)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate(_LEAST_CONTRAST) >= 4.5
    red = page.evaluate("+getComputedStyle(document.body).backgroundColor.match(/\\d+/)")
    assert (red < 128) == (scheme == "dark")
    assert page.locator(".scroll:not([tabindex='0'][aria-label])").count() == 0


def test_a_signers_text_stays_text(either, show):
    page = show(either(SAMPLES["markup in names"].build()))
    assert "<script>alert(1)</script>\\x1b[2J [Vulkan]" in page.inner_text(".adapters")
    assert page.locator("script").count() == 0


def test_the_grid_opens_with_what_went_wrong(either, show):
    page = show(either(EVENTFUL.zip()))
    assert page.locator(".grid .group b").first.inner_text() == "wrong"
    assert page.locator(".grid tbody:first-of-type th[scope=row]").all_text_contents() == [
        "double integer",
        "triple pinned",
    ]
    assert page.locator(".grid tbody ~ tbody :is(.fail, .exception)").count() == 0
    page = show(either(SAMPLES["good"].build()))
    assert page.locator(".grid .group b").first.inner_text() == "integer"


def test_a_table_says_when_it_has_more_below(report, show):
    page = show(report(EVENTFUL.zip()))
    shows = "(n) => getComputedStyle(document.querySelector('.scroll'), '::after').opacity == n"
    page.wait_for_function(shows, arg=0)
    page.set_viewport_size({"width": 800, "height": 200})
    page.wait_for_function(shows, arg=1)
    page.eval_on_selector(".scroll", "(table) => table.scrollTo(0, table.scrollHeight)")
    page.wait_for_function(shows, arg=0)


def test_the_verdict_names_the_gpu_and_the_trusted_key(saved, show):
    policy = replace(SAMPLES["good"].policy, key_names={SIGNER: "zoe.pub (<b>zoë</b>)"})
    html = render_report(verify_bundle(saved(EVENTFUL.zip()), policy))
    text = show(html.encode()).inner_text("#verdict")
    assert "Test GPU [Vulkan] 1.0" in text and "zoe.pub (<b>zoë</b>)" in text


@pytest.fixture
def compared(saved, show):
    def open_page(*runs):
        comparison = compare_bundles([saved(run.zip()) for run in runs], SAMPLES["good"].policy)
        return show(render_overview(comparison).encode())

    return open_page


def test_a_comparison_says_on_its_first_screen_where_adapters_differ(compared):
    page = compared(Run(events={("drift", GPU): gave(WRONG)}))
    (finding,) = page.locator("#differences li").all()
    assert "Test GPU [Vulkan] has 1 of 1 control unlike the CPU\ndrift" in finding.inner_text()
    assert finding.evaluate("(item) => item.getBoundingClientRect().bottom < innerHeight")
    assert page.locator(".grid tbody th[scope=row]").first.inner_text().startswith("drift")
    lists = page.locator("ul.adapters").evaluate_all("all => all.map((ul) => ul.children.length)")
    assert lists == [2, 1] and "1 hardware and 1 software adapters" in page.inner_text("h1")


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("other", [replace(DOUBLE, data=WRONG), BUILT_IN["triple"]])
def test_two_pins_for_one_case_do_not_look_like_agreement(other, scheme, compared):
    page = compared(Run(), user(DOUBLE), user(other))
    page.emulate_media(color_scheme=scheme)
    assert page.locator(".grid .group b").first.inner_text() == "pins differ"
    assert page.locator(".verdict.good").count() == 0
    colours = "all => all.map((cell) => getComputedStyle(cell).backgroundColor)"
    apart = page.locator(".grid tbody:first-of-type td.pass").evaluate_all(colours)
    agreed = page.locator(".grid tbody ~ tbody td.pass").evaluate_all(colours)
    assert apart and agreed and not {*apart} & {*agreed}
    assert page.evaluate(_LEAST_CONTRAST) >= 4.5


def test_only_a_controls_difference_is_called_no_fault(compared):
    for kernel in "drift", "double":
        text = compared(Run(events={(kernel, GPU): gave(WRONG)})).inner_text("#differences")
        assert ("no fault" in text) == (kernel == "drift")
