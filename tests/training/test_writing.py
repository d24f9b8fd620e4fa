"""Whenever writing stops, the log verifies up to its last checkpoint and resumes from there."""

import errno
import os
import resource
import shutil
import signal

import numpy as np
import pytest

import samebits as sb
from samebits.errors import InputError, SamebitsError
from samebits.training import composing, journal, writing
from samebits.training.format import files
from samebits.training.format.log import open_log
from samebits.training.writing import Writer
from tests.training.runs import KEY, SIGNER, Run, batch, flip, verdict


def roots(folder):
    log = open_log(folder, [SIGNER])
    log.check(log.chain.stretches)
    return [(step.root, step.loss) for step in log.chain.steps]


def assert_resumes(folder, honest):
    found = verdict(folder)
    assert "UNFINISHED" in found.headline and (found or "no signed checkpoint" in found.headline)
    Run().write(folder, resume=True)
    assert roots(folder) == roots(honest) and verdict(folder).document["finished"]
    assert (folder / files.BATCHES).read_bytes() == (honest / files.BATCHES).read_bytes()
    assert len(list((folder / files.CHECKPOINTS).iterdir())) == 4


def test_a_log_is_the_same_on_every_device(honest, tmp_path):
    for device in ("cpu", "lavapipe"):
        written = Run(device).write(tmp_path / device)
        assert open_log(written, None).chain.steps == open_log(honest, None).chain.steps


def test_a_crash_at_any_byte_of_the_chain(honest, tmp_path):
    size = (honest / files.CHAIN).stat().st_size
    for cut in [*range(0, size, 499), size - 1]:
        folder = shutil.copytree(honest, tmp_path / str(cut))
        os.truncate(folder / files.CHAIN, cut)
        with (folder / files.CHAIN).open("ab") as file:
            file.write(bytes(cut % 3 * 100))
        assert_resumes(folder, honest)


def test_a_resumed_log_replays_whole(tmp_path):
    folder = Run().write(tmp_path / "log", 5, finished=False)
    found = verdict(folder, replay=True)
    assert found and found.headline.startswith("UNFINISHED") and "VERIFIED" not in found.headline
    assert found.document["steps"] == 3 and "2 unsigned lines" in found.text
    Run().write(folder, 7, resume=True)
    found = verdict(Run(seed=5).write(folder, resume=True), replay=True)
    assert found.replayed and found.document["checkpoints"] == [0, 3, 6, 7, 9]
    assert not found.document["warnings"]


@pytest.mark.parametrize("most", [100, 1500, 3000, 4000, 6000])
def test_a_disk_that_fills(honest, tmp_path, most):
    """The kernel refuses any file's growth past `most` bytes, and writes what fits."""
    before, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.SIG_IGN
    handler = signal.signal(signal.SIGXFSZ, handler)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most, before[1]))
    try:
        with pytest.raises(SamebitsError, match="File too large"):
            Run().write(tmp_path / "log")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)
    assert_resumes(tmp_path / "log", honest)


def test_nothing_is_signed_before_what_it_names_is_on_the_disk(honest, tmp_path, monkeypatch):
    """Each flush to the disk fails in turn."""
    sync, calls = os.fsync, []

    def failing(descriptor):
        calls.append(descriptor)
        if len(calls) == failure:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    monkeypatch.setattr(writing, "_sync_folder", lambda folder: None)
    monkeypatch.setattr(os, "fsync", failing)
    for failure in range(1, 16):
        calls.clear()
        with pytest.raises(SamebitsError, match="No space left") as raised:
            Run().write(tmp_path / str(failure))
        assert failure < 6 or "The log holds up to step" in str(raised.value)
        assert_resumes(tmp_path / str(failure), honest)


def test_nothing_that_is_there_is_lost(log, tmp_path):
    def held():
        return {path: path.read_bytes() for path in log.rglob("*") if path.is_file()}

    flip(log / files.checkpoint_file(9), -1)
    before = held()
    with pytest.raises(InputError, match="a log is there already"):
        Run().write(log)
    with pytest.raises(InputError, match="is no log"):
        Run().write(log / "graphs", resume=True)
    with pytest.raises(InputError, match="another log's batches"):
        Run().write(tmp_path / "new", batches=log)
    with pytest.raises(SamebitsError, match="cannot be resumed: step 9"):
        Run().write(log, resume=True)
    assert held() == before
    flip(log / files.checkpoint_file(9), -1)
    for batches in (None, tmp_path / "elsewhere"):
        with pytest.raises(InputError, match="the same `batches`"):
            Run().write(log, resume=True, batches=batches)


def test_one_writer_at_a_time(log, tmp_path):
    run = Run()
    writer = Writer(log, run.journal, KEY, log)
    writer.open(resume=True)
    with pytest.raises(InputError, match="another process is writing"):
        Run().write(log, resume=True)
    with pytest.raises(InputError, match="another log is open"):
        run.write(tmp_path / "other")
    inherited = os.dup(writer._chain.fileno())
    writer.close()
    Run().write(log, resume=True)
    os.close(inherited)


def test_views_ties_and_values_kept_on_the_device(tmp_path, monkeypatch):
    class Odd(Run):
        def __init__(self):
            super().__init__()
            self.table = self.put(np.arange(2000, dtype="f4").reshape(-1, 4, 5) / 999) * 1
            self.state["model.turned"] = (self.state["model.weight"] * 3).T
            self.state["model.spread"] = sb.broadcast_to(self.put(np.float32(2)), (3, 5))
            self.state["model.tied"] = self.state["model.frozen"]
            self.state["model.empty"] = self.put(np.zeros((0, 2), "f4"))

        def step(self, step):
            loss, state = super().step(step), self.state
            more = state["model.turned"] * state["model.spread"] + state["model.tied"]
            state["model.weight"] = state["model.weight"] + more.T * sb.sum(self.table) * 1e-5
            return loss

    monkeypatch.setattr(writing, "_WORTH_A_THREAD", 0)
    found = verdict(Odd().write(tmp_path / "log"), replay=True)
    assert found.replayed and not found.document["warnings"]
    assert 8000 < (tmp_path / "log" / files.BATCHES).stat().st_size < 9000


@pytest.mark.parametrize("limit", [(journal, "_MOST_KEPT"), (composing, "_LARGEST_AT_START")])
def test_a_start_whose_history_is_not_kept_is_stored_once(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(*limit, 64)
    run = Run()
    run.state = {"model.weight": run.put(np.ones((5, 30), "f4")) * 2}
    folder = run.write(tmp_path / "log", 0)
    assert not (folder / files.BATCHES).stat().st_size and not verdict(folder).document["seeded"]
    (place,) = (log := open_log(folder, None)).places(0)
    assert log.value(place, 0) == np.full(150, 2, "f4").tobytes()


def test_an_evaluation_does_not_hold_its_data_and_a_step_past_the_limit_says_so(
    honest, tmp_path, monkeypatch
):
    class Evaluating(Run):
        def evaluate(self):
            total, given = 0, []
            for at in range(50):
                total = total + sb.sum((x := self.put(batch(at))) @ self.state["model.weight"])
                given.append(x._data.origin)
            assert sum(not x.is_lost for x in given) < 12
            return total

        def step(self, step):
            self.total = step % 2 and self.evaluate()
            loss = super().step(step)
            self.total = step % 2 or self.evaluate()
            return self.evaluate() if step > 9 else loss

    monkeypatch.setattr(journal, "KEPT_UPLOADS", 400)
    assert roots(Evaluating().write(tmp_path / "log")) == roots(honest)
    with pytest.raises(InputError, match=r"call log\.step more often"):
        Evaluating().write(tmp_path / "log", 10, resume=True)
