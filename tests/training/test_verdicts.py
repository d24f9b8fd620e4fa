"""What `verify` says of an honest log."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import samebits as sb
from samebits.errors import InputError
from samebits.training.choosing import chosen
from samebits.training.format.log import open_log
from tests.training.runs import SIGNER, Run, verdict

FIXTURE = Path(__file__).parent / "fixtures" / "version-1"


def test_with_no_replay_it_is_only_authentic_and_lists_its_graphs(honest, cli):
    code, out, _ = cli("verify", honest, "--key", SIGNER)
    assert code == 0 and out.startswith("AUTHENTIC") and "No step was re-run" in out
    assert "step 0         from a seed" in out and "WARNING" not in out
    assert [
        line.split(" ", 4)[4].split(":")[0] for line in out.splitlines() if "  graph" in line
    ] == [
        "step 0",
        "step 1",
        "steps 2 to 9",
    ]
    assert "from the host float32[4, 5]" in out and "honest data" in out
    assert len(list((honest / "graphs").iterdir())) == 3
    assert not verdict(honest / "log.jsonl").replayed


def test_a_whole_replay_on_an_adapter_loads_no_torch_and_runs_nothing_in_the_log(log):
    for name in ("numpy.py", "sitecustomize.py", "samebits.py"):
        (log / name).write_text("raise SystemExit(77)")
    (blocked := log.parent / "blocked").mkdir()
    (blocked / "torch.py").write_text("raise SystemExit(78)")
    code = "import os, sys; os.environ['PYTHONPATH'] = os.pathsep.join([sys.argv[1], *sys.path]); "
    code += "sys.path.insert(0, sys.argv[1]); from samebits.cli import main; main(sys.argv[2:])"
    arguments = blocked, "verify", ".", "--key", SIGNER, "--replay", "--device=lavapipe", "--json"
    out = subprocess.check_output([sys.executable, "-P", "-c", code, *arguments], cwd=log)
    document = json.loads(out)
    assert document["headline"].startswith("VERIFIED") and document["replay"]["whole"]
    assert document["replay"]["stretches"][0]["device"].startswith("lavapipe")


def test_verifying_alone_loads_no_numpy(honest, tmp_path):
    call = f"verify({str(honest)!r}, key={SIGNER!r}, report={str(tmp_path / 'r.html')!r})"
    code = f"import sys, samebits; samebits.{call}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "wgpu", "llvmlite", "snakemake", "torch"} & set(loaded)


def test_a_part_says_which_steps_and_needs_only_its_own_checkpoints(log, tmp_path):
    for step in (0, 9):
        (log / "checkpoints" / f"{step:08}.safetensors").unlink()
    found = verdict(log, steps="5:6", report=tmp_path / "report.html")
    assert found and not found.replayed
    assert found.headline == "PARTLY REPLAYED: the same bits here for steps 4 to 6, of its 9 steps"
    page = (tmp_path / "report.html").read_text()
    assert '<rect class="replayed" x="33.333" width="33.334"' in page and "<script" not in page
    assert len(page.split('points="')[1].split('"')[0].split()) == 9
    assert "step 0: checkpoints/00000000.safetensors is missing" in verdict(log).headline


@pytest.mark.parametrize(
    ("steps", "wanted"),
    [
        ("0", [(0, 0)]),
        ("3:4", [(0, 3), (4, 4)]),
        ("8:", [(7, 9)]),
        (":", [(0, 3), (4, 6), (7, 9)]),
    ],
)
def test_a_range_has_both_its_ends_and_starts_at_a_checkpoint(honest, steps, wanted):
    chain = open_log(honest, None).chain
    assert [(x[0], x[-1]) for x in chosen(chain, steps, None)] == wanted


def test_a_sample_is_the_verifiers_own_draw(honest):
    chain = open_log(honest, None).chain
    assert len({tuple(chosen(chain, None, 2)) for _ in range(200)}) == 3
    assert chosen(chain, None, 50) == chain.stretches
    found = verdict(honest, sample=1)
    assert (
        found.headline.startswith("PARTLY REPLAYED") and len(found.document["replay"]["steps"]) == 1
    )


@pytest.mark.parametrize(
    "options",
    [
        {"steps": "5:10"},
        {"steps": "4:2"},
        {"steps": "-1"},
        {"steps": "1:2", "sample": 1},
        {"sample": 0},
        {"replay": True, "timeout": 0},
        {"timeout": 5},
        {"require": "NVIDIA"},
    ],
)
def test_wrong_options_are_refused(honest, options):
    with pytest.raises(InputError):
        verdict(honest, **options)


def test_withheld_batches_replay_only_where_they_are_handed_over(tmp_path):
    log = Run().write(tmp_path / "log", batches=tmp_path / "private")
    assert not (log / "batches.bin").exists() and "withheld" in verdict(log).text
    found = verdict(log, steps="4")
    assert found.exit_code == 3 and "step 4: it cannot be replayed" in found.headline
    assert "stretches chosen" in found.text
    assert "stretches chosen" not in verdict(log, replay=True).text
    assert verdict(log, replay=True, inputs=tmp_path / "private").replayed


def test_a_checkpoint_is_safetensors(tmp_path):
    run = Run()
    tensors = load_file(run.write(tmp_path / "log") / "checkpoints" / "00000009.safetensors")
    assert tensors.keys() == run.state.keys()
    assert all(np.array_equal(tensors[name], x) for name, x in run.state.items())


DATA = np.arange(15, dtype="f4").reshape(5, 3)
COPIES = {
    "all of it": lambda run, w: run.put(DATA),
    "a row": lambda run, w: sb.concat([w[:4], run.put(DATA[:1])]),
    "a transpose": lambda run, w: run.put(DATA.T.copy()).T,
    "over nothing": lambda run, w: w * 0 + run.put(DATA),
    "by a mask": lambda run, w: sb.where(w > 0, run.put(DATA), w),
    "a constant": lambda run, w: sb.compile(lambda w: w * 0 + DATA)(w),
    "by a product": lambda run, w: run.put(DATA) @ run.put(np.eye(3, dtype="f4")),
}


@pytest.mark.parametrize("way", COPIES)
def test_a_copy_over_a_weight_is_legal_and_called_out(tmp_path, way):
    class Copying(Run):
        def step(self, step):
            loss = super().step(step)
            if step == 5:
                self.state["model.weight"] = COPIES[way](self, self.state["model.weight"])
            return loss

    found = verdict(Copying().write(tmp_path / "log"), replay=way == "a transpose")
    assert found and found.headline.endswith("Data from the host are copied into it at step 5")
    assert "at step 5, data from the host are copied over model.weight\n" in found.text


def test_a_fresh_draw_and_a_copy_by_way_of_the_step_counts_are_called_out(tmp_path):
    class Sly(Run):
        def before(self, step):
            state = self.state
            if step == 2:
                state["model.frozen"] = sb.uniform((3, 5), key=(9, 9), device=self.journal)
            if step == 5:
                state["model.frozen"] = state["model.frozen"] + state["optimizer.step"][:, None]
            state["optimizer.step"] = self.put(DATA[step % 5])

    assert verdict(Sly().write(tmp_path / "log")).document["warnings"] == [
        "at step 2, nothing of the state before goes into model.frozen",
        "at step 5, data from the host are copied over model.frozen",
    ]


@pytest.mark.parametrize("way", ["all of it", "over nothing", "a constant"])
def test_loaded_weights_are_not_from_a_seed(tmp_path, way):
    run = Run()
    run.state["model.weight"] = COPIES[way](run, run.state["model.weight"])
    found = verdict(run.write(tmp_path / "log"), replay=way == "all of it")
    assert found and not found.document["seeded"]
    assert (
        "not from a seed: data from the host are in 1 of its 2 tensors (model.weight)" in found.text
    )


def test_weights_spelt_out_in_small_values_are_not_from_a_seed(tmp_path):
    run = Run()
    numbers = [run.put(np.float32([n])) for n in range(200)]
    run.state["model.frozen"] = sb.concat(numbers)
    assert not verdict(run.write(tmp_path / "log", 0)).document["seeded"]


def test_a_name_stays_text(tmp_path):
    run, name = Run(), "<script>\x1b[2J\nVERIFIED"
    run.state[name] = run.put(DATA)
    found = verdict(run.write(tmp_path / "log", 0), report=tmp_path / "report.html")
    assert "\x1b" not in found.text and "\nVERIFIED" not in found.text and "<script>" in found.text
    assert "<script>" not in (tmp_path / "report.html").read_text()


def test_a_stray_checkpoint_is_pointed_out(log):
    shutil.copy(log / "checkpoints/00000009.safetensors", log / "checkpoints/00000012.safetensors")
    assert "Not signed, and no part of the log: checkpoints/00000012" in verdict(log).text


def test_a_stored_log_opens_and_replays():
    found = verdict(FIXTURE, replay=True, adapter="cpu")
    assert found.replayed and found.document["digest"].startswith("1712e0485944a323")
