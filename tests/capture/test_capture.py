"""A captured suite gives the bytes that its program read."""

import hashlib
import sys
from pathlib import Path

import pytest

from samebits.cases.execution import run_plan
from samebits.cases.user import load_suite
from samebits.runners.interpreter import InterpreterRunner

PROGRAMS = Path(__file__).with_name("programs.py")


@pytest.fixture
def capture(cli, tmp_path):
    """Gives the exit code, what the program read, the messages, and the suite's cases."""

    def run(name, *options):
        folder = tmp_path / "é x"
        code, out, err = cli("capture", folder, *options, "--", sys.executable, PROGRAMS, name)
        *read, path = out.splitlines()
        assert path == str(folder / "suite.yaml")
        return code, list(map(bytes.fromhex, read)), err, list(load_suite(folder).cases.values())

    return run


def outputs(case, runner):
    names = [output.name for output in case.plan.outputs]
    return dict(zip(names, run_plan(runner, case.plan).outputs, strict=True))


def test_writes_copies_and_clears_keep_their_order(capture, cli, tmp_path):
    code, (read,), err, (case,) = capture("frames")
    assert (code, case.contract) == (0, "integer") and "é-mix-it: 7 passes" in err
    assert outputs(case, InterpreterRunner()) == {"state": read}
    assert case.plan.dispatches[0].constants == (("7", 3),)
    assert cli("pin", tmp_path / "é x")[0] == 0

    code, _, err, (short,) = capture("frames", "--passes", 1)
    assert code == 0 and len(short.plan.dispatches) == 1 and "`--passes` raises that" in err
    assert outputs(short, InterpreterRunner())["state"] != read


def test_offsets_that_are_dynamic_or_not_aligned(capture):
    _, (read,), _, (case,) = capture("offsets")
    assert outputs(case, InterpreterRunner())["state"] == read


def test_an_indirect_dispatch_has_the_counts_of_its_time(capture):
    _, (read,), _, cases = capture("indirect")
    assert [[each.workgroups[0] for each in x.plan.dispatches] for x in cases] == [[1, 1], [1, 2]]
    assert outputs(cases[1], InterpreterRunner())["state"] == read


def test_separate_work_makes_separate_cases(capture, lavapipe, cli, tmp_path):
    _, read, err, cases = capture("separate")
    assert "`--harden soft`" in err
    assert [case.contract for case in cases] == ["pinned", "integer"]
    assert [outputs(case, lavapipe)["halves"] for case in cases] == read[1:]

    *_, err, cases = capture("separate", "--harden", "soft")
    assert all(case.written for case in cases) and "--harden" not in err
    code, out, _ = cli("check", tmp_path / "é x")
    assert code == 0 and out.startswith(hashlib.sha256(read[0]).hexdigest())


def test_what_rests_on_a_texture_or_a_draw_is_left_out_and_named(capture, lavapipe):
    code, (read,), err, (case,) = capture("textures")
    assert code == 0 and outputs(case, lavapipe) == {"halves": read}
    assert err.count("warning: left out 1 pass") == 3 and "\x1b" not in err
    for cause in (
        "is a texture",
        "what a pass that was left out gave",
        "what a fragment shader gave",
    ):
        assert cause in err


def test_a_program_that_dies_keeps_its_passes(capture):
    code, (read,), err, (case,) = capture("crash")
    assert code == 1 and "the suite has its passes until then" in err
    assert outputs(case, InterpreterRunner()) == {"state": read}


def test_the_programs_own_start_up_still_runs(cli, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('their own')", encoding="utf-8")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    code, out, err = cli("capture", tmp_path / "suite", "--", sys.executable, "-c", "print(1)")
    assert (code, out.split()) == (1, ["their", "own", "1"]) and "no compute pass" in err
    assert not (tmp_path / "suite").exists()


def test_another_suite_is_refused_before_the_program_runs(cli, tmp_path):
    (tmp_path / "suite.yaml").write_text("cases: []", encoding="utf-8")
    code, out, err = cli("capture", tmp_path, "--", sys.executable, "-c", "print(1)")
    assert (code, out) == (2, "") and "is not from a recording" in err
    assert (tmp_path / "suite.yaml").read_text(encoding="utf-8") == "cases: []"


def test_a_missing_program_is_named(cli, tmp_path):
    code, _, err = cli("capture", tmp_path, "--", tmp_path / "absent")
    assert code == 2 and "absent: No such file" in err
