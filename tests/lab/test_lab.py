"""The lab, in Chromium, on tiny cases that go right and wrong."""

import json
from dataclasses import replace
from urllib.parse import quote

import pytest

from samebits.cases.case import Suite
from samebits.cases.execution import run_case
from samebits.evidence.format.documents import check_schema
from samebits.evidence.format.manifest import Manifest
from samebits.evidence.format.records import Site
from samebits.lab.site import lab_page
from samebits.pins import SuitePins
from samebits.pipeline.imported import import_manifests
from samebits.plan import Binding, Buffer, Module, sha256_hex
from tests.lab.pages import MARKUP, run_lab, suite_of
from tests.pipeline.cases import SQUARES, case, kernel, pin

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
    assert row(page, "tiny:broken").locator("td").first.inner_text() == "compile error"
    totals = "1 pass, 3 fail, 1 skip, 5 observed, 1 compile error"
    assert page.text_content("#progress") == f"11 of 11 cases · {totals}"
    assert totals in page.text_content("#detail")


def _shaped(size=(64, 1, 1), declared="", body="", bindings=()):
    source = kernel(f"out[i] = i * i; {body}").replace("(64)", str(size))
    (dispatch,) = GOOD.plan.dispatches
    return {
        "modules": (Module(dispatch.module, f"{declared}\n{source}"),),
        "buffers": (*GOOD.plan.buffers, Buffer("more", 2**17)),
        "dispatches": (
            replace(dispatch, workgroup_size=size, bindings=(*dispatch.bindings, *bindings)),
        ),
    }


def _memory(words, space="workgroup"):
    return _shaped(declared=f"var<{space}> w: array<u32, {words}>;", body="w[i] = i;")


def test_a_kernel_past_any_limit_is_a_skip_that_names_the_limit(lab):
    many = [Binding(0, n, "more", 0, 4, "read-only-storage") for n in range(1, 40)]
    past = [
        ("maxComputeInvocationsPerWorkgroup", _shaped((64, 64, 1))),
        ("maxComputeWorkgroupSizeZ", _shaped((1, 1, 128))),
        ("maxComputeWorkgroupStorageSize", _memory(20_000)),
        ("maxComputeWorkgroupStorageSize", _memory(100_000)),
        ("maxStorageBuffersPerShaderStage", _shaped(bindings=many)),
        (
            "maxUniformBufferBindingSize",
            _shaped(bindings=[Binding(0, 1, "more", 0, 2**17, "uniform")]),
        ),
        ("maxBindGroups", _shaped(bindings=[replace(many[0], group=9)])),
    ]
    cases = [case(str(n), **changes) for n, (_, changes) in enumerate(past)]
    others = case("fits", **_memory(8192)), case("private", **_memory(100_000, "private"))
    records = records_of(run_lab(lab(*cases, *others)))
    for own, (limit, _) in zip(cases, past, strict=True):
        record = records[own.name]
        assert (record["outcome"], record["compileErrors"]) == ("skip", []), limit
        assert limit in record["reason"]
        assert "\n" not in record["reason"]
    assert records["tiny:fits"]["outcome"] == "pass"
    assert records["tiny:private"]["compileErrors"]


_HIDE_NAMES = """for (const name of ["device", "description", "driver"])
  Object.defineProperty(GPUAdapterInfo.prototype, name, { get: () => "" });"""


@pytest.mark.parametrize("before", [None, _HIDE_NAMES], ids=["named", "as an everyday browser"])
def test_the_adapter_that_gave_a_pin_does_not_pass_against_it(show, tmp_path, before):
    givers = {
        "own": "google|swiftshader|SwiftShader Device (Subzero)|Chromium 1.0, driver 5|Chromium|0",
        "other-gpu": "nvidia|hopper|NVIDIA H100|Chromium 1.0, 550|Chromium|0",
        "other-compiler": "google|swiftshader|SwiftShader Device (Subzero)||Vulkan|0",
    }
    cases = tuple(case(name, contract="pinned") for name in givers)
    pins = {own.name: replace(pin(own), pinned_by=givers[own.row]) for own in cases}
    suite = Suite(cases, SuitePins("tiny", pins))
    page = show(lab_page([suite]), before)
    (path := tmp_path / "manifest.json").write_bytes(run_lab(page))
    records = records_of(path.read_bytes())
    assert [records[own.name]["outcome"] for own in cases] == ["observed", "pass", "pass"]
    assert page.text_content("#headline") == "Agreement is not shown on this adapter."
    assert "this adapter gave the pin" in page.inner_text("#cases")
    assert [r.outcome for r in import_manifests([path], [suite], {})] == ["skip", "pass", "pass"]


def test_a_pinned_case_with_expect_names_its_first_differing_word(show, cli, tmp_path):
    (tmp_path / "k.wgsl").write_text(kernel("out[i] = i * i + u32(i >= 5u);"))
    buffers = [{"output": 256, "expect": {"u32": SQUARES.tolist()}}]
    own = {"name": "k", "wgsl": "k.wgsl", "contract": "pinned", "workgroups": [1]}
    (suite := tmp_path / "suite.yaml").write_text(
        json.dumps({"cases": [own | {"buffers": buffers}]})
    )
    assert cli("pin", suite)[0] == cli("lab", suite, "--export", tmp_path)[0] == 0
    run_lab(page := show((tmp_path / "index.html").read_bytes()))
    assert "[5] is 0x0000001a, not 0x00000019" in page.inner_text("#cases")


def test_a_control_is_observed_and_never_passes(lab):
    page = lab(case("drift", "out[i] = i;", "control"))
    run_lab(page)
    words = row(page, "tiny:drift").inner_text()
    assert "unlike the CPU" in words
    assert "agreeing" not in words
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


def test_losses_in_earlier_runs_do_not_count(lab):
    page = lab(case("fatal", "out[i] = i * i; // fatal"), GOOD, before=_LOSE_THE_DEVICE)
    for _ in range(4):
        assert records_of(run_lab(page))["tiny:squares"]["outcome"] == "pass"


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
        (_REFUSE_DEVICES % 2, "fail", "width failed"),
        (_REFUSE_DEVICES % 1, "skip", "lacks the feature"),
        (_REFUSE_DEVICES % 9, "skip", "gives no device"),
    ],
    ids=["lost", "no device for the probe", "probed again", "never a device"],
)
def test_a_failed_width_probe_never_passes_for_a_missing_feature(lab, before, outcome, says):
    (record,) = records_of(run_lab(lab(case(features=("subgroups-32",)), before=before))).values()
    assert record["outcome"] == outcome
    assert says in record["reason"]


def stop_in_the_first_case(page):
    page.wait_for_selector("#run:enabled")
    page.evaluate(
        """() => {
          const submit = GPUQueue.prototype.submit;
          GPUQueue.prototype.submit = function (work) {
            run.click();
            submit.call(this, work);
          };
          run.click();
        }"""
    )
    page.wait_for_selector("#manifest")


def test_a_run_that_is_stopped_has_no_verdict(lab):
    page = lab(GOOD, case("second"))
    stop_in_the_first_case(page)
    assert "no verdict" in page.text_content("#headline")
    assert list(records_of(page.input_value("#manifest-text"))) == ["tiny:squares"]


def test_a_run_that_is_stopped_after_a_failure_says_both(lab):
    page = lab(MIXED[1], GOOD)
    stop_in_the_first_case(page)
    assert page.text_content(".bad #headline") == "Stopped before the end, after a failure."
    assert "1 case untried" in page.text_content("#detail")
    assert "tiny:wrong" in page.text_content("#causes")


@pytest.mark.parametrize("held", [False, True], ids=["double click", "held key"])
def test_one_gesture_is_one_press(lab, held):
    page = lab(GOOD, case("second"))
    run_lab(page)
    page.evaluate(
        """() => {
          const map = GPUBuffer.prototype.mapAsync;
          const resumed = new Promise((resume) => (window.resume = resume));
          GPUBuffer.prototype.mapAsync = function (mode) {
            return resumed.then(() => map.call(this, mode));
          };
        }"""
    )
    page.focus("#run")
    if held:
        page.keyboard.down("Enter")
        page.keyboard.press("Enter")
    else:
        page.click("#run")
        page.hover("#run")  # It moves when the verdict above it changes.
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
    assert page.text_content("#run") == "Stop"
    page.evaluate("resume()")
    page.wait_for_selector("#manifest")
    assert page.text_content("#progress") == "2 of 2 cases · 2 pass"


@pytest.mark.parametrize(
    ("before", "says"),
    [
        (
            """GPU.prototype.requestAdapter = () => new Promise(() => {});
            const wait = setTimeout;
            setTimeout = (then, ms, ...rest) => wait(then, ms / 1000, ...rest);""",
            "offers no adapter",
        ),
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
