"""A full disk, or a want of memory, is named as such, and leaves nothing in the way of a retry."""

import errno
import os
import subprocess

import pytest

from samebits.cases.user import write_suite
from samebits.cli import COMMANDS
from samebits.errors import InputError
from tests.pipeline.cases import case, verified
from tests.pipeline.commands import RUN, SAMEBITS, bundles, last_line, run

NO_SPACE = os.strerror(errno.ENOSPC)
FULL = f"raise OSError({errno.ENOSPC}, {NO_SPACE!r})"


@pytest.fixture
def room_for(monkeypatch):
    """Has the disk fill up once, after that many files."""

    def limit(files):
        def fsync(descriptor):
            nonlocal files
            if (files := files - 1) == -1:
                raise OSError(errno.ENOSPC, NO_SPACE)

        monkeypatch.setattr(os, "fsync", fsync)

    return limit


@pytest.mark.parametrize("files", range(4))
def test_init_leaves_nothing_to_block_its_retry(cli, tmp_path, room_for, files):
    (tmp_path / "mine.txt").touch()
    room_for(files)
    code, _, err = cli("init", tmp_path)
    assert code == 2 and err.endswith(f": {NO_SPACE}\n")
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
    assert cli("init", tmp_path)[0] == 0


def test_a_recording_leaves_nothing_to_block_its_retry(tmp_path, room_for):
    arguments = tmp_path, {"a": case().plan}, {"a": case().reference().result}
    room_for(2)
    with pytest.raises(InputError, match=NO_SPACE):
        write_suite(*arguments)
    assert not list(tmp_path.iterdir()) and write_suite(*arguments).exists()


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_names_a_want_of_memory(cli, monkeypatch, name):
    def command():
        bytes(2**60)

    monkeypatch.setattr(f"samebits.cli.{name}.command", command)
    code, _, err = cli(name)
    assert code == 2 and err.startswith("error: out of memory; ")


def into_full(stream, *command, cwd):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: full}
        buffered = os.environ | {"PYTHONUNBUFFERED": ""}
        return subprocess.run(command, cwd=cwd, env=buffered, text=True, **streams)


@pytest.mark.parametrize("words", ["--version", "check suite.yaml"])
def test_results_that_cannot_be_printed_are_an_error(project, words):
    ended = into_full("stdout", *SAMEBITS, *words.split(), cwd=project)
    assert (ended.returncode, ended.stderr) == (2, f"error: standard output: {NO_SPACE}\n")


def test_an_error_that_cannot_be_printed_keeps_its_exit_code(project):
    assert into_full("stderr", *SAMEBITS, "check", "nonesuch", cwd=project).returncode == 2


def test_a_closed_stream_changes_no_exit_code(project):
    run("sh", "-c", '"$@" >&- 2>&-', "sh", *SAMEBITS, "check", "nonesuch", code=2, cwd=project)


def test_a_run_that_cannot_print_still_names_its_bundle(project):
    ended = into_full("stdout", *RUN, cwd=project)
    (bundle,) = bundles(project)
    assert ended.returncode == 2 and NO_SPACE in ended.stderr
    assert ended.stderr.endswith(f"the bundle is signed: {bundle.relative_to(project)}\n")


def test_a_run_that_cannot_write_its_report_or_logs_still_passes(project, fault):
    fault("os.rename", "report.html", FULL)
    fault("open", "plans.log", f"if 'snakemake' in vars(sys.modules['__main__']): {FULL}")
    out, err = run(*RUN, cwd=project)
    assert verified(project / last_line(out)).exit_code == 0
    assert f"report.html: {NO_SPACE}" in err and "not written" in out


@pytest.mark.parametrize(
    ("event", "name", "action", "said"),
    [
        ("os.rename", "plans.sealed", FULL, NO_SPACE),
        ("os.rename", "plans.sealed", "raise MemoryError", "out of memory"),
        ("os.mkdir", "/.snakemake", FULL, NO_SPACE),
    ],
    ids=["a job's disk", "a job's memory", "Snakemake's disk"],
)
def test_a_run_names_what_it_ran_out_of(project, fault, event, name, action, said):
    fault(event, name, action)
    out, err = run(*RUN, code=2, cwd=project)
    assert said in err.splitlines()[-1] and "Traceback" not in err
    assert not out and not bundles(project)
