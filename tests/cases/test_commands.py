"""`init`, `check`, `pin` and `run`, as a user types them."""

import hashlib
import io
import json
import re
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
import yaml

from samebits.cases.execution import run_plan
from samebits.cases.user import check_suite, load_suite, pin_suite, write_suite
from samebits.cases.user.starter import write_starter
from samebits.cli import main
from samebits.errors import InputError, Refused
from samebits.kernels.assembly import assemble
from samebits.resources import ROOT
from samebits.runners.interpreter import InterpreterRunner
from tests.cases.test_suite_files import STORED, edit
from tests.wgsl.kernels import kernel, plan_of

RADIX = ROOT / "examples" / "radix_sort"


def sha256(words, dtype="<u4"):
    return hashlib.sha256(np.array(words, dtype).tobytes()).hexdigest()


@pytest.fixture
def starter(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("init")[0] == 0
    return tmp_path


def suite_of(folder, source, buffers="[{u32: [1, 2]}, {output: 8}]", more=""):
    (folder / "k.wgsl").write_text(source)
    case = f"{{name: c, wgsl: k.wgsl, workgroups: [1], buffers: {buffers}, {more}}}"
    (folder / "own.yaml").write_text(f"suite: s\ncases:\n- {case}")
    return folder / "own.yaml"


def test_init_writes_an_example_that_passes_its_own_workflow(cli, starter):
    workflow = yaml.safe_load((starter / ".github/workflows/samebits.yml").read_bytes())
    commands = [step.get("run", "") for step in workflow["jobs"]["check"]["steps"]]
    (check,) = [command for command in commands if command.startswith("samebits check")]
    code, out, err = cli(*check.split()[1:])
    records = re.findall(b"........", b"same bits, on every GPU!")
    assert (code, err) == (0, "")
    assert out.split()[:2] == [sha256(list(map(zlib.crc32, records))), "checksums:crc32"]


def test_init_replaces_nothing(cli, tmp_path):
    (tmp_path / "suite.yaml").write_text("mine")
    code, _, err = cli("init", tmp_path)
    assert (code, [path.read_text() for path in tmp_path.iterdir()]) == (2, ["mine"])
    assert "suite.yaml exists" in err


def test_only_locked_and_run_need_a_pin_and_only_pin_writes_one(cli, starter):
    pins = (starter / "suite.pins.json").read_bytes()
    (starter / "suite.pins.json").unlink()
    code, out, _ = cli("check", "suite.yaml")
    assert (code, "no pin yet" in out) == (0, True)
    code, out, err = cli("check", "suite.yaml", "--locked")
    assert (code, out, "run `samebits pin suite.yaml`" in err) == (1, "", True)
    with pytest.raises(Refused, match="has no pin"):
        check_suite(starter)
    assert not (starter / "suite.pins.json").exists()
    assert cli("pin", "suite.yaml")[1].splitlines()[-1] == "suite.pins.json"
    assert (starter / "suite.pins.json").read_bytes() == pins


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("crc32.wgsl", "~crc", "crc", "its output is"),
        ("crc32.wgsl", "// The", "// A", "though its output has not"),
        ("suite.yaml", "[2, 0x", "[1, 0x", "its output is"),
        ("suite.yaml", "name: crc32", "name: crc", "no longer a case"),
        ("suite.yaml", "workgroups:", "contract: control\n    workgroups:", "its contract is"),
        ("suite.yaml", "suite: checksums", "suite: sums", "named sums, and was checksums"),
        ("suite.pins.json", '"count": 3', '"count": 2', "has been edited"),
    ],
)
def test_a_broken_pin_is_refused_until_it_is_pinned_again(cli, starter, file, old, new, cause):
    edit(starter / "suite.yaml", "expect:", "# expect:")
    edit(starter / file, old, new)
    code, _, err = cli("check", "suite.yaml")
    assert (code, cause in err) == (1, True)
    assert cli("pin", "suite.yaml")[0] == cli("check", "suite.yaml", "--locked")[0] == 0


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("~crc", "crc", r"suite.yaml:\d+: word 0 of the output '2' is 0x\w+ by the specification"),
        ("~crc", "~crc + u32(0.5)", "crc32.wgsl:24: float: "),
        ("id.x >=", "id.x >", "crc32.wgsl:19: bounds: "),
        ("checksums[id.x]", "checksums[0]", "crc32.wgsl:24: race: "),
        ("id.x >=", "id.x + 1 >=", "crc32.wgsl:10: unwritten: "),
        ("var crc", "workgroupBarrier(); var crc", "crc32.wgsl:17: uniformity: "),
        ("~crc;", "~crc", "crc32.wgsl:25: syntax: "),
    ],
)
def test_a_refused_kernel_exits_1_and_is_never_pinned(cli, starter, old, new, fault):
    pins = (starter / "suite.pins.json").read_bytes()
    edit(starter / "crc32.wgsl", old, new)
    for command in ("check", "pin"):
        code, out, err = cli(command, "suite.yaml")
        assert (code, out) == (1, "")
        assert re.match(f"error: {fault}", err), err
    assert (starter / "suite.pins.json").read_bytes() == pins


def test_a_refused_case_does_not_hide_the_others(cli, tmp_path):
    folder = Path(shutil.copytree(STORED, tmp_path / "copy"))
    edit(folder / "suite.yaml", "max_steps: 100000", "max_steps: 1")
    edit(folder / "kernels.wgsl", "dst[i] *= factor;", "while factor > 0 {}")
    edit(folder / "suite.yaml", "contract: pinned", "contract: integer")
    (folder / "suite.pins.json").unlink()
    code, out, err = cli("check", folder)
    assert (code, [line.split()[1] for line in out.splitlines()]) == (
        1,
        ["stored:short", "stored:watched"],
    )
    assert "step limit of 1." in err and "floats.wgsl:6: float" in err


def test_an_unreadable_suite_or_pins_file_exits_2(cli, starter):
    assert cli("check", "missing.yaml")[::2] == (
        2,
        "error: missing.yaml: No such file or directory\n",
    )
    (starter / "suite.pins.json").write_text("<<<<<<< HEAD")
    for command in ("check", "pin"):
        code, _, err = cli(command, ".")
        assert (code, "suite.pins.json: not valid JSON" in err) == (2, True)


def test_an_unmasked_shift_and_a_passed_limit_are_warnings(cli, tmp_path):
    source = kernel("if i < 2 { dst[i] = 1u << (src[i] + 32); }", size=512)
    code, out, err = cli("check", suite_of(tmp_path, source))
    assert (code, out.split()[0]) == (0, sha256([2, 4]))
    assert re.search(r"^warning: .*k.wgsl:7: shift: ", err, re.MULTILINE)
    assert "maxComputeInvocationsPerWorkgroup of 512" in err


def test_work_that_an_idle_adapter_would_match_is_never_pinned(cli, tmp_path):
    source = kernel("dst[i] = max(dst[i], src[i]);", size=2)
    path = suite_of(tmp_path, source, "[{u32: [1, 2]}, {u32: [5, 5]}]", "outputs: [1]")
    assert (cli("check", path)[0], cli("pin", path)[0]) == (0, 1)
    edit(path, "[5, 5]", "[5, 0]")
    assert cli("pin", path)[1].split()[0] == sha256([5, 2])


def test_a_moved_suite_keeps_the_pins_that_its_verifiers_hold(cli, tmp_path):
    (first := tmp_path / "first").mkdir()
    edit(path := suite_of(first, kernel("dst[i] = src[i];", size=2)), "suite: s\n", "")
    pins = pin_suite(path).read_bytes()
    moved = first.rename(tmp_path / "second") / path.name
    assert cli("check", moved, "--locked")[::2] == (0, "")
    assert check_suite(moved).pins.document() == json.loads(pins)
    assert pin_suite(moved).read_bytes() == pins


@pytest.mark.parametrize(
    ("body", "start", "warned"),
    [
        ("dst[i] += src[i];", "output", True),
        ("if i == 0 { dst[0] = src[0]; dst[1] = dst[1] | 16; }", "output", True),
        ("dst[i] = 0; dst[i] += src[i];", "output", False),
        ("dst[i] = src[i]; storageBarrier(); _ = dst[1 - i];", "output", False),
        ("dst[i] += src[i];", "zeros", False),
    ],
)
def test_reading_an_output_before_writing_it_is_a_warning(cli, tmp_path, body, start, warned):
    buffers = f"[{{u32: [1, 2]}}, {{{start}: 8}}]"
    code, _, err = cli("check", suite_of(tmp_path, kernel(body, size=2), buffers, "outputs: [1]"))
    assert (code, "k.wgsl:7: unwritten: this reads" in err) == (0, warned)


def test_an_output_that_is_bound_read_only_is_refused_as_that(cli, tmp_path):
    source = kernel("dst[i] = src[i];", size=2)
    code, _, err = cli("check", suite_of(tmp_path, source, "[{output: 8}, {u32: [1, 2]}]"))
    assert (code, "k.wgsl:2: unwritten: " in err, "No pass can write it" in err) == (1, True, True)


@pytest.mark.parametrize(
    ("more", "warned"),
    [("", True), (", offset: 4", False), (", expect: {u32: [1]}", False)],
)
def test_a_shape_that_cuts_an_output_short_is_a_warning(cli, tmp_path, more, warned):
    outputs = f"outputs: [{{buffer: 1, shape: [1]{more}}}]"
    code, _, err = cli(
        "check", suite_of(tmp_path, kernel("dst[i] = src[i];", size=2), more=outputs)
    )
    assert (code, "leaves the last 4 bytes" in err) == (0, warned)


@pytest.mark.parametrize(
    ("line", "refused"),
    [
        ("// @include 'integer/wide.wgsl'", True),
        ("// @include <integer/wide.wgsl>", True),
        ("/// @include integer/wide.wgsl", True),
        ('// @include "integer/wide.wgsl" // 64 bits', True),
        ('// @include "integer/wide.wgsl";', True),
        ('// // @include "integer/wide.wgsl"', False),
        ("// @include is not needed for k.wgsl", False),
    ],
)
def test_a_mistyped_include_is_refused_at_its_line(cli, tmp_path, line, refused):
    code, _, err = cli("check", suite_of(tmp_path, kernel("dst[i] = src[i];", line, size=2)))
    assert (code, "k.wgsl:1: this includes nothing" in err) == (2 * refused, refused)


def test_a_kernel_can_include_our_soft_floats_and_wide_integers(cli, tmp_path):
    before = '// @include "arithmetic/soft.wgsl"\n// @include "integer/wide.wgsl"'
    source = kernel("dst[0] = f_add(src[0], src[1]); dst[1] = mul_wide(src[0], src[1]).y;", before)
    a, b = numbers = np.array([0.1, 0.2], "<f4")
    x, y = map(int, numbers.view("<u4"))
    code, out, err = cli("check", suite_of(tmp_path, source, "[{f32: [0.1, 0.2]}, {output: 8}]"))
    assert (code, out.split()[0], err) == (0, sha256([(a + b).view("<u4"), x * y >> 32]), "")


def test_each_function_that_the_docs_offer_is_in_its_file():
    docs = (ROOT / "docs/suites.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\S+\.wgsl)` \|.*: (.*) \|$", docs, re.MULTILINE)
    assert len(rows) == 2
    for file, names in rows:
        defined = re.findall(r"^fn (\w+)", assemble(ROOT / "wgsl" / file).source, re.MULTILINE)
        assert set(re.findall(r"\w+", names)) <= set(defined)


def test_a_fault_in_an_included_file_is_found_there(cli, tmp_path):
    (tmp_path / "part.wgsl").write_text("\nconst whole = u32(0.5);")
    assert (
        "part.wgsl:2: float"
        in cli("check", suite_of(tmp_path, kernel("_ = whole;", '// @include "part.wgsl"')))[2]
    )


def test_a_pinned_case_without_expect_takes_its_pin_from_an_adapter(cli, tmp_path, lavapipe):
    source = (STORED / "floats.wgsl").read_text()
    path = suite_of(tmp_path, source, "[{f32: [1, 2]}, {output: 8}]", "contract: pinned")
    assert cli("check", path)[1].split()[:2] == ["-", "s:c"]
    assert cli("pin", path, "--adapter", "lavapipe")[1].split()[0] == sha256([2, 4], "<f4")
    assert check_suite(path).pins.cases["s:c"].pinned_by == lavapipe.adapter.key
    assert "unchanged" in cli("pin", path)[1]
    pins = json.loads(path.with_suffix(".pins.json").read_bytes())
    del pins["cases"]["s:c"]["pinnedBy"]
    path.with_suffix(".pins.json").write_text(json.dumps(pins))
    assert cli("check", path)[0] == 1


def test_an_adapter_pins_no_output_that_it_left_partly_unwritten(cli, tmp_path):
    source = kernel("dst[0] = bitcast<u32>(f32(src[0]));")
    path = suite_of(tmp_path, source, more="contract: pinned")
    code, _, err = cli("pin", path, "--adapter", "lavapipe")
    assert (code, "leaves word 1 of the output '1' as 0xDEADBEEF" in err) == (1, True)
    assert not path.with_suffix(".pins.json").exists()


def test_a_written_suite_is_the_same_work_and_replaces_only_a_recording(tmp_path):
    (case,) = load_suite(RADIX).cases.values()
    small = plan_of(kernel("dst[0] = src[0];"), [7])
    for plan in (small, case.plan):
        result = run_plan(InterpreterRunner(), plan)
        pin_suite(path := write_suite(tmp_path, {"a": plan}, {"a": result}))
        (written,) = load_suite(path).cases.values()
        assert (written.plan.buffers, written.plan.outputs) == (plan.buffers, plan.outputs)
        assert [d.bindings for d in written.plan.dispatches] == [
            d.bindings for d in plan.dispatches
        ]
    path.write_text("mine")
    with pytest.raises(InputError, match="not from a recording"):
        write_suite(tmp_path, {"a": case.plan}, {"a": result})
    assert path.read_text() == "mine"


def test_the_radix_sort_goes_from_check_to_a_verified_and_replayed_bundle(
    cli, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    code, out, err = cli("check", RADIX, "--locked")
    assert (code, out.split()[0], err) == (0, sha256(np.sort(np.load(RADIX / "keys.npy"))), "")
    run = [sys.executable, "-m", "samebits", "run", RADIX, STORED, "--no-browser"]
    ran = subprocess.run(run, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert f"embedding {RADIX / 'keys.npy'}" in ran.stderr
    trust = ["--key", tmp_path / "samebits/key.pub", "--pins", RADIX / "suite.pins.json"]
    code, out, err = cli("verify", tmp_path / ran.stdout.splitlines()[-1], *trust, "--replay")
    assert code == 0, err
    assert "4 cases passed on 3 software adapters" in out


def test_an_ascii_locale_escapes_a_name_and_keeps_a_paths_bytes(tmp_path, monkeypatch):
    stdout = io.TextIOWrapper(io.BytesIO(), "ascii", "surrogateescape")
    monkeypatch.setattr("sys.stdout", stdout)
    list(write_starter(tmp_path))
    suite = tmp_path / "suite.yaml"
    suite.write_bytes(suite.read_bytes().replace(b"name: crc32", "name: café".encode()))
    suite.with_suffix(".pins.json").unlink()
    with pytest.raises(SystemExit, match="0"):
        main(["check", str(suite)])
    print("é\udcc3\udca9", end="", flush=True)
    out = stdout.buffer.getvalue()
    assert b"checksums:caf\\xe9 " in out and out.endswith(b"\\xe9\xc3\xa9")
