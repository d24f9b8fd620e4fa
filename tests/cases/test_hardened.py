"""`harden:` in a suite, `samebits harden`, and what a `pinned` case is warned of."""

import shutil

import numpy as np
import pytest

from samebits.cases.execution import run_plan
from samebits.cases.user import check_suite, load_suite
from samebits.resources import ROOT
from samebits.runners.isolated import IsolatedRunner, list_adapters
from tests.cases.test_commands import sha256
from tests.wgsl.kernels import kernel

FLOCK = ROOT / "examples" / "flock"
FLOATS = """@group(0) @binding(0) var<storage> src: array<f32>;
@group(0) @binding(1) var<storage, read_write> dst: array<f32>;"""
THIRDS = kernel("dst[i] = src[i] / 3 + 0.1;", FLOATS, 2)
ANSWER = np.float32([1, 2]) / np.float32(3) + np.float32(0.1)


@pytest.fixture
def suite(tmp_path):
    def write(source, keys, top="", buffers="[{f32: [1, 2]}, {output: 8}]"):
        (tmp_path / "k.wgsl").write_text(source)
        case = f"{{name: k, wgsl: k.wgsl, workgroups: [1], buffers: {buffers}, {keys}}}"
        (tmp_path / "suite.yaml").write_text(f"{top}cases:\n- {case}\n")
        return tmp_path

    return write


@pytest.mark.parametrize(("arithmetic", "contract"), [("soft", "integer"), ("auto", "pinned")])
def test_a_hardened_case_is_pinned_by_the_interpreter_and_runs_what_the_command_writes(
    cli, suite, lavapipe, arithmetic, contract
):
    folder = suite(THIRDS, f"harden: {arithmetic}")
    code, out, err = cli("pin", folder)
    assert (code, err) == (0, "")
    assert out.startswith(sha256(ANSWER, "<f4"))
    checked = check_suite(folder)
    (case,), (pin,) = checked.cases, checked.pins.cases.values()
    assert (pin.contract, pin.pinned_by) == (contract, None)
    assert run_plan(lavapipe, case.plan).data == ANSWER.tobytes()

    written = folder / "out.wgsl"
    assert cli("harden", folder / "k.wgsl", "-o", written, "--arithmetic", arithmetic)[0] == 0
    assert written.read_text(encoding="utf-8") == case.plan.modules[0].source
    assert ("no self-test" in case.plan.modules[0].source) == (arithmetic == "auto")


def test_the_soft_output_passes_as_a_plain_integer_case(cli, suite, tmp_path):
    (tmp_path / "in é.wgsl").write_bytes(b"\xef\xbb\xbf" + THIRDS.replace("\n", "\r\n").encode())
    code, text, _ = cli("harden", tmp_path / "in é.wgsl")
    assert code == 0
    assert cli("check", suite(text, "contract: integer"))[1].startswith(sha256(ANSWER, "<f4"))


def test_the_command_replaces_no_source_and_leaves_no_file_when_it_refuses(cli, suite):
    folder = suite(kernel("dst[0] = subgroupAdd(i);"), "")
    code, _, err = cli("harden", folder / "k.wgsl", "-o", folder / "out.wgsl")
    assert (code, "k.wgsl:7: subgroup" in err, (folder / "out.wgsl").exists()) == (1, True, False)
    suite(THIRDS, "")
    assert cli("harden", folder / "k.wgsl", "-o", folder / "k.wgsl")[0] == 2
    assert (folder / "k.wgsl").read_text() == THIRDS


@pytest.mark.parametrize(
    ("keys", "top", "said"),
    [
        ("harden: hard", "", "not an arithmetic"),
        ("harden: auto, contract: integer", "", "the contract is pinned"),
        ("harden: soft", "version: 1\n", "needs `version: 2`"),
        ("harden: soft, repeat: 50001", "", "from 1 to 50000"),
    ],
)
def test_a_mistake_in_the_keys_is_named(cli, suite, keys, top, said):
    code, _, err = cli("check", suite(THIRDS, keys, top))
    assert (code, said in err) == (2, True), err


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("race", "dst[0] = src[i] * 0.5; dst[1] = 1;"),
        ("bounds", "dst[i] = src[i + 1] * 0.5;"),
        ("unwritten", "if src[i] > 1.5 { dst[i] = 0.5; }"),
    ],
)
def test_a_fault_refuses_a_hardened_case_and_earns_a_pinned_one_a_warning(cli, suite, kind, body):
    source = kernel(body, FLOATS, 2)
    code, _, err = cli("check", suite(source, "harden: auto"))
    assert (code, f": {kind}: " in err) == (1, True)
    code, out, err = cli("check", suite(source, "contract: pinned"))
    assert (code, err.startswith("warning: "), f": {kind}: " in err) == (0, True, True)
    assert "has a hazard" in out


def test_a_stray_read_that_is_not_chosen_is_warned_of_unless_hardened(cli, suite):
    source = kernel("dst[i] = select(0.5, src[i + 1], i == 0);", FLOATS, 2)
    assert ": bounds: " in cli("check", suite(source, "contract: pinned"))[2]
    assert cli("check", suite(source, "harden: soft"))[::2] == (0, "")


def test_a_pinned_case_is_searched_only_so_far_and_says_so(cli, suite):
    code, out, err = cli("check", suite(THIRDS, "contract: pinned"))
    assert (code, "searched for races" in out, err) == (0, True, "")
    lanes = kernel("dst[i] = subgroupAdd(src[i]);", FLOATS, 2)
    assert "not interpreted" in cli("check", suite(lanes, "contract: pinned"))[1]
    endless = kernel("dst[i] = 0; while src[0] > 0 { dst[i] += 1; }", FLOATS, 2)
    code, out, err = cli("check", suite(endless, "contract: pinned, max_steps: 100000"))
    assert (code, "for races" in out, "not ruled out" in err) == (0, False, True)
    assert "step limit of 25000" in err and "`max_steps`" in err


def test_a_search_that_stops_at_another_limit_names_that_one(cli, suite):
    source = kernel("dst[i] = src[i];", f"{FLOATS} var<workgroup> w: array<u32, 65537>;", 2)
    code, _, err = cli("check", suite(source, "contract: pinned"))
    assert (code, "not ruled out" in err, "max_steps" in err) == (0, True, False)
    assert "array<u32, 65537> is over 262144 bytes" in err


def test_a_pinned_case_is_warned_of_the_faults_of_drivers(cli, suite):
    source = kernel("dst[i] = w[i] + 0.5;", f"{FLOATS} var<workgroup> w: array<f32, 2>;", 2)
    code, _, err = cli("check", suite(source, "contract: pinned"))
    assert (code, "gfx-rs/wgpu#2430" in err) == (0, True)


def test_a_missing_suite_or_entry_point_is_answered_with_what_to_do(cli, suite):
    shader = suite(THIRDS, "") / "k.wgsl"
    assert "this is a shader" in cli("check", shader)[2]
    for name, says in ("m.onnx", "this is a model"), ("notes.txt", "This takes a suite"):
        shader.with_name(name).write_bytes(b"\x08\x0a")
        assert says in cli("check", shader.with_name(name))[2]
    assert "Name `main`" in cli("harden", shader, "--entry", "mian")[2]
    folder = suite("fn main() {}", "")
    assert "`@compute`" in cli("check", folder)[2]
    assert "`@compute`" in cli("harden", shader)[2]


def test_hardening_drops_the_warnings_that_it_cures(cli, suite):
    source = kernel("dst[i] = u32(-i32(src[i]) % 3) << i;", size=2)
    assert cli("check", suite(source, ""))[2].count("warning:") == 2
    assert cli("check", suite(source, "harden: soft"))[2] == ""


def test_the_loop_that_clears_workgroup_memory_counts_toward_mesas_limit(cli, suite):
    body = "w[0] = 0; for (var k = 0u; k < 63000; k++) {} dst[0] = w[0]; dst[1] = 1;"
    source = kernel(body, "var<workgroup> w: array<u32, 4096>;")
    assert cli("check", suite(source, ""))[2] == ""
    assert "65535 passes" in cli("check", suite(source, "harden: soft"))[2]


def test_a_refusal_names_the_flag_that_passes_over_another_entry_point(cli, suite):
    other = "@compute @workgroup_size(1) fn b() { _ = subgroupAdd(1); }"
    code, _, err = cli("harden", suite(kernel("dst[i] = 1;", other), "") / "k.wgsl")
    assert (code, "--entry" in err) == (1, True)
    assert "--entry" not in cli("harden", suite(kernel("_ = subgroupAdd(1);"), "") / "k.wgsl")[2]


def test_the_command_that_pins_can_be_pasted(cli, suite, tmp_path):
    path = (suite(THIRDS, "harden: soft") / "suite.yaml").rename(tmp_path / "é x.yaml")
    assert f"`samebits pin '{path}'`" in cli("check", path, "--locked")[2]


def test_a_feature_that_only_another_entry_point_uses_is_asked_of_adapters(suite):
    source = kernel("dst[i] = 1;", "@compute @workgroup_size(1) fn b() { _ = subgroupAdd(1); }", 2)
    for keys in ("", "harden: soft"):
        (case,) = check_suite(suite(source, keys), locked=False).cases
        assert case.plan.features == ("subgroups",)


def test_repeat_runs_the_passes_again(cli, suite):
    folder = suite(
        kernel("dst[i] += src[i];", size=2),
        "repeat: 3, outputs: ['1']",
        "",
        "[{u32: [1, 2]}, {zeros: 8}]",
    )
    assert cli("check", folder)[1].startswith(sha256([3, 6]))


def test_an_include_inside_a_block_comment_is_not_followed(cli, suite, tmp_path):
    (tmp_path / "part.wgsl").write_text("const K = 5u;")
    above = '/* /* */\n// @include "gone.wgsl"\n// @include "part.wgsl"\n*/ // /*\n'
    folder = suite(kernel("dst[i] = K;", f'{above}// @include "part.wgsl"', 2), "")
    assert cli("check", folder)[1].startswith(sha256([5, 5]))


def test_a_pin_from_when_it_was_followed_still_holds(cli, suite, tmp_path):
    """Then the plan was that of a file with the included text in the comment."""
    (tmp_path / "part.wgsl").write_text("const K = 5u;")
    assert cli("pin", suite(kernel("dst[i] = 1;", "/*\nconst K = 5u;\n*/", 2), ""))[0] == 0
    folder = suite(kernel("dst[i] = 1;", '/*\n// @include "part.wgsl"\n*/', 2), "")
    assert "matches its pin" in cli("check", folder, "--locked")[1]
    (tmp_path / "part.wgsl").write_text("const K = 6u;")
    assert cli("check", folder, "--locked")[0] == 1


def flock():
    """Each case's plan and pin, without the interpreter's 1000 steps."""
    suite = load_suite(FLOCK)
    return {n: (case.plan, suite.recorded.cases[n]) for n, case in suite.cases.items()}


def test_the_flock_has_one_digest_only_when_it_is_hardened(runner):
    cases = flock()
    digests = {name: run_plan(runner, plan).sha256 for name, (plan, _) in cases.items()}
    assert all(plan.sha256 == pin.plan_sha256 for plan, pin in cases.values())
    pinned = cases["flock:soft"][1].output.sha256
    assert digests["flock:soft"] == digests["flock:auto"] == pinned != digests["flock:unhardened"]


@pytest.mark.long
def test_the_flock_has_that_digest_in_the_interpreter_and_in_chromium(tmp_path):
    shutil.copytree(FLOCK, tmp_path / "flock")
    suite = check_suite(tmp_path / "flock")
    (browser,) = [a for a in list_adapters(browser=True) if "Chromium" in a.name]
    runner = IsolatedRunner(browser)
    try:
        for case in suite.cases[:2]:
            assert run_plan(runner, case.plan) == case.reference().result
    finally:
        runner.close()
