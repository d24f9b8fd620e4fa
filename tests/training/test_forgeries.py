"""Each forgery fails, by step: one by whoever lacks the key at once, a signer's in a replay."""

import base64
import json
import os
import time

import numpy as np
import pytest

import samebits as sb
from samebits.evidence.format.documents import canonical
from samebits.plan import sha256_hex
from samebits.runners.worker import Worker
from samebits.training.format import files
from tests.training.runs import Forger, Run, batch, flip, verdict

CHECKPOINT = files.checkpoint_file(6)


def on_lines(edit):
    """Step 5 is line 7, after the seals of steps 0 and 3."""

    def forge(log):
        lines = (log / files.CHAIN).read_bytes().splitlines(keepends=True)
        edit(lines)
        (log / files.CHAIN).write_bytes(b"".join(lines))

    return forge


def field(at, **changes):
    def edit(lines):
        lines[at] = canonical(json.loads(lines[at]) | changes) + b"\n"

    return on_lines(edit)


def claim(at, **changes):
    def edit(lines):
        seal = json.loads(lines[at])
        statement = json.loads(base64.b64decode(seal["payload"]))
        statement["predicate"] |= changes
        seal["payload"] = base64.b64encode(canonical(statement)).decode()
        lines[at] = canonical(seal) + b"\n"

    return on_lines(edit)


def edit_batch(log):
    flip(log / files.BATCHES, (log / files.BATCHES).read_bytes().index(batch(5).tobytes()))


def graph_of(log, step):
    return log / files.graph_file(Forger(log).steps[step].graph)


UNSIGNED = {
    "step 6: checkpoints/00000006.safetensors is not the": lambda log: flip(log / CHECKPOINT, -1),
    "step 6: checkpoints/00000006.safetensors does not": lambda log: flip(log / CHECKPOINT, 12),
    "step 5: its line was changed": field(7, loss="00000000"),
    "step 9: its line was changed": field(12, root="0" * 64),
    "step 5: it is missing, and step 6": on_lines(lambda lines: lines.pop(7)),
    "step 5: it is missing, and step 6 is": on_lines(lambda lines: lines.insert(7, lines.pop(8))),
    "step 6: it is missing": on_lines(lambda lines: lines.pop(8)),
    "step 3: its line was changed": on_lines(lambda lines: lines.pop(5)),
    "step 5: its line does not fit": field(7, more=1),
    "step 5: its host value 0 was changed": edit_batch,
    "step 9: batches.bin ends": lambda log: os.truncate(
        log / files.BATCHES, (log / files.BATCHES).stat().st_size - 1
    ),
    "step 2: graphs/": lambda log: flip(graph_of(log, 5), -9),
    "step 1: graphs/": lambda log: graph_of(log, 1).unlink(),
    "signature is not that of": claim(-1, device="NVIDIA"),
    "step 4: its signature is not that of": claim(5, finished=True),
}


@pytest.mark.parametrize("message", UNSIGNED)
def test_a_change_after_signing(log, message):
    UNSIGNED[message](log)
    found = verdict(log, replay=True)
    assert found.exit_code == 1 and message in found.headline


def test_another_key_no_key_and_a_later_version(log):
    assert "another key" in sb.verify(log, key="SHA256:" + "A" * 43, check=False).headline
    assert "no key is trusted" in sb.verify(log, key=[], check=False).headline
    claim(-1, logVersion=2)(log)
    assert verdict(log).exit_code == 2 and "upgrade samebits" in verdict(log).headline


def test_cutting_off_the_end_says_unfinished(log):
    on_lines(lambda lines: lines.__delitem__(slice(10, None)))(log)
    found = verdict(log, steps="5")
    assert found.headline.startswith("UNFINISHED, PARTLY REPLAYED") and found.document["steps"] == 6


def forged_checkpoint(forger):
    flip(forger.folder / CHECKPOINT, -1)
    forger.change(6, root=forger.log.checkpoint(6).root(forger.folder))


def dropped_step(forger):
    del forger.steps[5]
    forger.seals = [seal._replace(step=seal.step - (seal.step > 5)) for seal in forger.seals]
    for step in (6, 9):
        before, after = (forger.folder / files.checkpoint_file(at) for at in (step, step - 1))
        before.rename(after)


def swapped_steps(forger):
    forger.steps[4:6] = forger.steps[5], forger.steps[4]


def edited_batch(forger):
    data = (batch(5) + np.eye(4, 5, dtype="f4")).tobytes()
    forger.change(5, host=(sha256_hex(data), *forger.steps[5].host[1:]))
    return {sha256_hex(data): data}


def other_graph(forger):
    def edit(_, graph):
        graph["nodes"][[n["primitive"] for n in graph["nodes"]].index("add")]["primitive"] = (
            "subtract"
        )

    forger.change_graph(5, edit)


SIGNED = [
    (forged_checkpoint, ["step 6: the state that was signed is not", "step 7:"]),
    (lambda forger: forger.change(5, loss="3c000000"), ["step 5: its loss is"]),
    (dropped_step, ["step 5: its loss is"]),
    (swapped_steps, ["step 4: its loss is"]),
    (edited_batch, ["step 5: its loss is"]),
    (other_graph, ["step 5: the state that was signed is not"]),
]


@pytest.mark.parametrize(("forge", "faults"), SIGNED)
def test_a_lie_that_the_signer_signed(log, tmp_path, forge, faults):
    forger = Forger(log)
    forger.sign(forge(forger))
    assert verdict(log).headline.startswith("AUTHENTIC")
    found = verdict(log, steps="4:7" if faults[1:] else "4:6", report=tmp_path / "report.html")
    assert found.exit_code == 3 and found.headline.startswith("NOT CONFIRMED")
    assert len(found.causes) == len(faults) and not found.replayed
    assert all(c.message.startswith(f) for c, f in zip(found.causes, faults, strict=True))
    assert f"✕ {faults[0][5]}<" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_start_that_its_seed_does_not_give(log, tmp_path):
    forger = Forger(Run(seed=2).write(tmp_path / "other"))
    honest = Forger(log).steps[0].graph
    (log / files.graph_file(honest)).rename(forger.folder / files.graph_file(honest))
    forger.change(0, graph=honest)
    assert "step 0: the state that was signed is not" in verdict(forger.sign(), steps="0").headline


def node(graph, primitive):
    return next(each for each in graph["nodes"] if each["primitive"] == primitive)


def view(**changes):
    def edit(_, graph):
        first = node(graph, "matmul")["operands"][0]
        for at, name in enumerate(["node", "shape", "strides", "offset"]):
            first[at] = changes.get(name, first[at])

    return edit


MALFORMED = [
    ("not before it", view(node=10_000)),
    ("a shape has at most", view(shape=[2**50] * 2)),
    ("not in the file form", lambda wiring, graph: graph.pop("nodes")),
    ("which is not there", lambda wiring, _: wiring["inputs"].append({"state": "absent"})),
    ("which is not there", lambda wiring, _: wiring["inputs"].append({"host": 99})),
    ("its own outputs", lambda wiring, _: wiring["inputs"].append({"output": 0})),
    ("another type or size", lambda wiring, _: wiring["state"][0].update(dtype="int32")),
    ("repeated, reserved", lambda wiring, _: wiring["state"].reverse()),
    ("has no source", lambda wiring, _: wiring["state"][0].pop("from")),
    ("past the limit", lambda wiring, _: wiring["host"][0].update(shape=[2**31, 2**31])),
    ("not its graph's", lambda wiring, _: wiring.update(loss=None)),
]


@pytest.mark.parametrize(("message", "edit"), MALFORMED)
def test_a_malformed_graph_is_refused_with_no_replay(log, message, edit):
    forger = Forger(log)
    forger.change_graph(4, edit)
    found = verdict(forger.sign())
    assert found.exit_code == 1 and "step 4: " in found.headline and message in found.headline


def appended(primitive, operands, **options):
    """A node that reads the graph's first input, which is the batch."""
    return lambda _, graph: graph["nodes"].append(
        {"primitive": primitive, "operands": operands, "options": options}
    )


def unchecked_positions(wiring, graph):
    form = {"dtype": {"dtype": "uint32"}, "shape": [1]}
    appended("constant", [], **form, data={"bytes": "/////w=="})(wiring, graph)
    operands = [[0, [1, 1, 2], [0, 0, 1], 0], [len(graph["nodes"]) - 1, [1], [0], 0]]
    appended("rope", operands, base={"float": (1e4).hex()})(wiring, graph)


HOSTILE = [
    ("reaches outside", view(offset=1)),
    ("a stride must be", view(strides=[2**40, 1])),
    ("no primitive 'system'", appended("system", [])),
    ("past the limit of 2^32", appended("copy", [[0, [2**20, 2**19], [0, 0], 0]])),
    ("would overwrite", lambda _, graph: node(graph, "input")["options"].update(donated=True)),
    ("indices that nothing checks", unchecked_positions),
    ("where it is given", lambda wiring, _: wiring["inputs"].reverse()),
    ("no output of its graph", lambda wiring, _: wiring["state"][1].update(shape=[5, 4])),
]


@pytest.mark.parametrize(("message", "edit"), HOSTILE)
def test_a_hostile_graph_is_not_run(log, monkeypatch, message, edit):
    monkeypatch.setattr(Worker, "__init__", lambda self: None)
    monkeypatch.setattr(Worker, "call", lambda self, seconds, call, *given: call(*given))
    monkeypatch.setattr(Worker, "close", lambda self: None)
    forger = Forger(log)
    forger.change_graph(8, edit)
    del forger.steps[9:]
    forger.seals[3:] = [forger.seals[-1]._replace(step=8)]
    monkeypatch.setattr(type(forger.log), "check", lambda *_: None)
    found = verdict(forger.sign(), steps="8")
    assert found.exit_code == 3 and "step 8: it cannot be replayed" in found.headline
    assert message in found.headline


def test_a_graph_that_needs_more_memory_than_there_is_or_has_no_end(log):
    def large(wiring, graph):
        for _ in range(300):
            appended("copy", [[0, [2**16, 2**15], [0, 0], 0]])(wiring, graph)

    def endless(wiring, graph):
        operands = [[0, [2**10, 2**21], [0, 0], 0], [0, [2**21, 2**10], [0, 0], 0]]
        appended("matmul", operands)(wiring, graph)

    forger = Forger(log)
    forger.change_graph(4, large)
    forger.change_graph(7, endless)
    started = time.monotonic()
    causes = verdict(forger.sign(), steps="4:7", timeout=3).causes
    assert "past the limit here" in causes[0].message and time.monotonic() < started + 120
    assert causes[1].message.startswith("step 7: it cannot be replayed: the runner gave no answer")


@pytest.mark.parametrize("name", [files.CHAIN, CHECKPOINT, files.BATCHES, "graph"])
def test_a_pipe_in_a_files_place_is_not_waited_for(log, name):
    path = graph_of(log, 1) if name == "graph" else log / name
    path.unlink()
    os.mkfifo(path)
    assert "not a plain file" in verdict(log).headline


@pytest.mark.parametrize("name", [files.CHAIN, "graph"])
def test_a_file_past_its_limit_is_not_read(log, name):
    os.truncate(graph_of(log, 1) if name == "graph" else log / name, 2**40)
    assert "past the size limit" in verdict(log).headline
