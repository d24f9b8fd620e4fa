"""The lab, in Chromium, on tiny cases that go right and wrong."""

import json
from dataclasses import replace
from urllib.parse import quote

import pytest

from samebits.evidence.documents import check_schema
from samebits.evidence.manifest import Manifest
from samebits.evidence.records import Site
from samebits.lab.site import lab_page
from samebits.plan import Binding, sha256_hex
from samebits.suite.execution import run_case
from tests.lab.pages import MARKUP, run_lab, suite_of
from tests.pipeline.cases import SQUARES, case, pin

GOOD = case()
MIXED = (
    GOOD,
    case("wrong", "out[i] = i * i + u32(i >= 5u);"),
    case("idle", ""),
    case("partly", "if i < 60u { out[i] = i * i; }"),
    case("broken", "out[i] = nothing;"),
    case("featured", features=("no-such-feature",)),
    case("drift", "out[i] = i;", "control"),
    # UTF-16 puts these in another order than UTF-8 does, and a numeral is special as a key.
    *(replace(case(contract="control"), name=name) for name in ("\uffee", "\U0001f600", "9", "10")),
)


@pytest.fixture
def lab(show):
    return lambda *cases, before=None: show(lab_page([suite_of(*cases)]), before)


def records_of(manifest):
    return {record["kernel"]: record for record in json.loads(manifest)["records"]}


def row(page, name):
    return page.locator(f'xpath=//tr[th = "{name}"]')


def test_the_manifest_is_the_one_that_python_writes(lab, lavapipe):
    page = lab(*MIXED)
    data = run_lab(page)
    check_schema(document := json.loads(data), "manifest", "the lab's manifest")
    manifest = Manifest.from_document(document)
    assert manifest.to_bytes() == data
    assert page.text_content("#manifest-sha256") == sha256_hex(data)

    (site,) = manifest.sites
    assert (site.adapter.substrate, site.adapter.backend) == ("software", "WebGPU")
    for own in MIXED:
        ours, _ = run_case(lavapipe, Site(lavapipe.adapter, "here"), own, pin(own), {})
        theirs = manifest.cases[own.name][site]
        assert bool(theirs.compile_errors) == bool(ours.compile_errors)
        free = "site", "timestamp", "user_agent", "duration_ms", "compile_errors"
        assert replace(theirs, **{name: getattr(ours, name) for name in free}) == ours

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.click("#copy")
    page.wait_for_selector("#copied:has-text('Copied')")
    assert page.evaluate("navigator.clipboard.readText()").encode() == data


def test_each_hash_and_count_stands_beside_its_pin(lab):
    page = lab(*MIXED)
    pinned = sha256_hex(SQUARES.tobytes())
    assert "SwiftShader" in page.inner_text("#adapter:visible")
    assert row(page, "tiny:partly").locator("td").all_text_contents() == ["", pinned, "", "64", ""]

    records = records_of(run_lab(page))
    cells = row(page, "tiny:partly").locator("td").all_text_contents()
    assert cells[:4] == [records["tiny:partly"]["outputSha256"], pinned, "60", "64"]
    marks = page.locator("#case-table .mark").evaluate_all("all => all.map((m) => m.ariaLabel)")
    assert marks == ["pass", "fail", "fail", "fail", "fail", "skip"]
    text = page.inner_text("main")
    assert "Not every case gave its pinned bytes" in text
    assert "out[5] is 0x0000001a, not 0x00000019" in text
    assert "broken.wgsl:5:12: unresolved value 'nothing'" in text
    assert "11 of 11 cases" in page.text_content("#progress")


def test_a_control_is_observed_and_never_passes(lab):
    page = lab(case("drift", "out[i] = i;", "control"))
    run_lab(page)
    words = row(page, "tiny:drift").inner_text()
    assert "agreeing" in words
    assert "differs from the CPU's in 62 of 64 words" in words
    assert page.text_content("#headline") == "Agreement is not shown on this adapter."


def test_a_control_that_varies_is_classified_so(lab):
    second_read_differs = """
      const read = GPUBuffer.prototype.getMappedRange;
      let reads = 0;
      GPUBuffer.prototype.getMappedRange = function () {
        const range = read.call(this);
        if (this.size === 256) new Uint32Array(range)[0] = reads++;
        return range;
      };"""
    page = lab(GOOD, case("drift", contract="control"), before=second_read_differs)
    assert json.loads(run_lab(page))["controls"] == {"tiny:drift": "run-to-run only"}
    assert "different bytes" in row(page, "tiny:drift").inner_text()
    assert page.text_content("#headline").endswith("1 case matched the pins on a software adapter.")


def test_work_that_fails_validation_is_a_failure_and_not_zeros(lab):
    """Two writable bindings overlap, which only the dispatch can find out."""
    (dispatch,) = GOOD.plan.dispatches
    twice = (*dispatch.bindings, Binding(0, 1, "out", 0, 256, "storage"))
    aliased = case(
        "aliased", dispatches=(replace(dispatch, module="aliased.wgsl", bindings=twice),)
    )
    records = records_of(run_lab(lab(aliased, GOOD)))
    assert (records["tiny:aliased"]["outcome"], records["tiny:aliased"]["outputSha256"]) == (
        "fail",
        None,
    )
    assert "alias" in records["tiny:aliased"]["reason"]
    assert records["tiny:squares"]["outcome"] == "pass"


_LOSE_THE_DEVICE = """
  const compile = GPUDevice.prototype.createShaderModule;
  GPUDevice.prototype.createShaderModule = function (module) {
    if (module.code.includes("// fatal")) this.destroy();
    return compile.call(this, module);
  };"""


def test_a_lost_device_costs_one_case(lab):
    fatal = case("fatal", "out[i] = i * i; // fatal")
    records = records_of(run_lab(lab(fatal, GOOD, before=_LOSE_THE_DEVICE)))
    assert [record["outcome"] for record in records.values()] == ["fail", "pass"]
    assert "the device was lost" in records["tiny:fatal"]["reason"]


def test_an_adapter_that_keeps_losing_its_device_is_given_up(lab):
    fatal = [case(f"fatal{n}", "out[i] = i * i; // fatal") for n in range(3)]
    records = records_of(run_lab(lab(*fatal, GOOD, before=_LOSE_THE_DEVICE)))
    assert {record["outcome"] for record in records.values()} == {"fail"}
    assert "not run after 3 losses" in records["tiny:squares"]["reason"]


_REFUSE_DEVICES = """
  const request = GPUAdapter.prototype.requestDevice;
  let refusals = %d;
  GPUAdapter.prototype.requestDevice = function (wanted) {
    return refusals-- > 0 ? Promise.reject(new Error("busy")) : request.call(this, wanted);
  };"""


@pytest.mark.parametrize(
    ("before", "outcome", "says"),
    [
        (_LOSE_THE_DEVICE.replace("// fatal", "subgroup_size"), "fail", "width failed"),
        (_REFUSE_DEVICES % 1, "fail", "width failed"),
        (_REFUSE_DEVICES % 9, "skip", "gives no device"),
    ],
    ids=["lost", "no device for the probe", "never a device"],
)
def test_a_failed_width_probe_never_passes_for_a_missing_feature(lab, before, outcome, says):
    (record,) = records_of(run_lab(lab(case(features=("subgroups-32",)), before=before))).values()
    assert record["outcome"] == outcome
    assert says in record["reason"]


def test_a_run_that_is_stopped_has_no_verdict(lab):
    page = lab(GOOD, case("second"))
    page.wait_for_selector("#run:enabled")
    page.evaluate("() => { run.click(); run.click(); }")
    page.wait_for_selector("#manifest")
    assert "no verdict" in page.text_content("#headline")
    assert list(records_of(page.input_value("#manifest-text"))) == ["tiny:squares"]


@pytest.mark.parametrize(
    ("before", "says"),
    [
        ("delete Navigator.prototype.gpu", "no WebGPU"),
        ("GPU.prototype.requestAdapter = async () => null", "offers no adapter"),
    ],
)
def test_without_webgpu_it_says_what_to_do(lab, before, says):
    page = lab(GOOD, before=before)
    assert "--enable-unsafe-webgpu" in page.inner_text("#no-webgpu:visible")
    assert says in page.text_content("#headline")
    assert not page.is_visible("#run")


def test_names_stay_text(lab):
    rename = f"""Object.defineProperty(GPUAdapterInfo.prototype, "description",
      {{ get: () => decodeURIComponent("{quote(MARKUP)}") }});"""
    page = lab(replace(GOOD, name=MARKUP), before=rename)
    (record,) = json.loads(run_lab(page))["records"]
    assert (record["kernel"], record["adapter"]["device"]) == (MARKUP, MARKUP)
    assert page.inner_text("main").count(MARKUP.replace("\u202e", "\\u202e")) == 2
    assert page.locator("main :is(script, img)").count() == 0


def test_it_runs_by_keyboard_and_fits_a_phone(lab):
    page = lab(*MIXED)
    page.set_viewport_size({"width": 360, "height": 740})
    page.wait_for_selector("#run:enabled")
    for key in "Tab", "Tab", "Tab", "Enter":
        page.keyboard.press(key)
    page.wait_for_selector("#manifest")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.id") == "download"
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_page_can_make_no_connection(lab):
    page = lab(GOOD)
    blocked = page.evaluate("fetch('data:,').then(() => false, () => true)")
    assert blocked
    page.wait_for_timeout(100)
    assert any("Content Security Policy" in problem for problem in page.problems)
    page.problems.clear()


def test_it_runs_again_after_the_browsers_gpu_process_has_crashed(lab, chromium):
    page = lab(GOOD)
    run_lab(page)
    page.evaluate(
        """async () => {
          const adapter = await navigator.gpu.requestAdapter();
          window.gone = (await adapter.requestDevice()).lost;
        }"""
    )
    chromium.new_browser_cdp_session().send("Browser.crashGpuProcess")
    page.evaluate("gone")
    assert records_of(run_lab(page))["tiny:squares"]["outcome"] == "pass"
