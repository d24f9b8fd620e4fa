"""`sbt.Log` on real training."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
import torch
from safetensors.torch import load_file

import samebits as sb
import samebits.torch as sbt
from samebits.errors import InputError
from samebits.evidence.signing.keys import default_key_path
from samebits.resources import ROOT
from tests.torch.models import NAMES, Run, batch


@pytest.fixture(autouse=True)
def _on_the_cpu():
    sbt.use("cpu")


def verify(path, **options):
    return sb.verify(path, key=f"{default_key_path()}.pub", **options)


def logged(run, path, steps, then=lambda step: None, **options):
    model, optimizer = run.model, run.optimizer
    with sbt.Log(path, model, optimizer, checkpoint_every=3, also=[run.schedule], **options) as log:
        for step in range(log.steps + 1, steps + 1):
            given = {key: x.to("samebits") for key, x in batch(run.name, step).items()}
            loss = model.loss(**given) if run.name == "mlp" else model(**given).loss
            if step == 2:
                loss.item()  # A read in the middle of a step.
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            run.schedule.step()
            then(step)
            log.step(loss=loss)
    return log


def test_a_run_that_stops_and_resumes_is_the_run_that_did_not(tmp_path):
    whole = logged(run := Run("mlp", "adamw"), tmp_path / "whole", 7)

    def interrupt(step):
        if step == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        logged(Run("mlp", "adamw"), tmp_path / "parts", 7, interrupt)
    assert verify(tmp_path / "parts").headline.startswith("UNFINISHED")
    again = Run("mlp", "adamw")
    torch.manual_seed(9)
    again.train(1)
    assert logged(again, tmp_path / "parts", 7, resume=True).digest == whole.digest
    assert sbt.digest(again.model) == sbt.digest(run.model)
    found = verify(tmp_path / "parts", replay=True, adapter="cpu")
    assert found.replayed and found.document["digest"] == whole.digest
    assert found.document["seeded"] and not found.document["warnings"]
    saved = load_file(tmp_path / "whole" / "checkpoints" / "00000007.safetensors")
    weights = {name[6:]: x for name, x in saved.items() if name.startswith("model.")}
    assert sbt.digest(weights) == sbt.digest(run.model)
    assert saved["optimizer.step"].tolist() == [7] * 4 and "optimizer.1.weight.exp_avg" in saved
    assert saved["philox"].tolist() == torch.samebits.get_rng_state().view(torch.uint32).tolist()


def test_loaded_weights_and_a_later_copy_are_told(tmp_path):
    run = Run("mlp", "sgd")
    run.model.load_state_dict({name: x.cpu() for name, x in run.model.state_dict().items()})

    def copy(step):
        if step == 2:
            run.model[4].weight.data[1].copy_(torch.arange(32.0))

    found = verify(logged(run, tmp_path / "run", 3, copy).path)
    assert not found.document["seeded"]
    assert found.document["warnings"] == [
        "at step 2, data from the host are copied over model.4.weight"
    ]


def test_wrong_use_is_refused_and_loses_nothing(tmp_path):
    run = Run("mlp", "sgd")
    with pytest.raises(InputError, match=r"model\.weight is on the device cpu"):
        sbt.Log(tmp_path / "cpu", torch.nn.Linear(2, 2)).__enter__()
    with pytest.raises(InputError, match="opened by `with"):
        sbt.Log(tmp_path / "shut", run.model).step()
    with pytest.raises(InputError, match="one optimiser, not this list"):
        sbt.Log(tmp_path / "two", run.model, [run.optimizer])
    with pytest.raises(InputError, match="or a folder's path, not None"):
        sbt.Log(tmp_path / "none", run.model, batches=None)
    assert not list(tmp_path.iterdir())
    forgotten = pytest.warns(UserWarning, match="a scheduler that is not in `also`")
    with forgotten, sbt.Log(tmp_path / "run", run.model, run.optimizer) as log:
        with pytest.raises(InputError, match=r"not its \.item"):
            log.step(loss=0.5)
        log.step()
    with torch.device("samebits"):
        other = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(2, 2))
    with pytest.raises(InputError, match=r"model\.1\.bias is float32\[32\] in the log, and"):
        sbt.Log(tmp_path / "run", other, resume=True).__enter__()
    with pytest.raises(InputError, match="the same optimiser"):
        sbt.Log(tmp_path / "run", run.model, resume=True).__enter__()
    weights = list(run.model.parameters())
    for optimizer, cause in [
        (torch.optim.AdamW(weights), r"'momentum'.* in the log, and .*'betas'"),
        (torch.optim.SGD(weights[:1]), r"\[4\] weights in the log, and \[1\] here"),
    ]:
        with pytest.raises(InputError, match=cause):
            sbt.Log(tmp_path / "run", run.model, optimizer, resume=True).__enter__()
    assert verify(tmp_path / "run").document["finished"]


@pytest.mark.parametrize("stop", [1, 3])
@pytest.mark.parametrize("way", ["break", "checkpoint"])
def test_a_stop_between_the_optimisers_step_and_the_logs_can_be_resumed(tmp_path, way, stop):
    def train(path, stop=None):
        torch.manual_seed(0)
        model = torch.nn.Linear(2, 1, device="samebits")
        optimizer = torch.optim.AdamW(model.parameters())
        schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
        log = sbt.Log(path, model, optimizer, also=[schedule], resume=True)
        with suppress(KeyboardInterrupt), log:
            for step in range(log.steps + 1, 5):
                optimizer.zero_grad()
                model(torch.rand(3, 2, device="samebits")).sum().backward()
                optimizer.step()
                schedule.step()
                if step == stop:
                    if way == "break":
                        break
                    log.checkpoint()
                log.step()
                if step == stop:
                    raise KeyboardInterrupt
        return log

    assert verify(train(tmp_path / "parts", stop).path).document["checkpoints"] == [0, stop]
    assert train(tmp_path / "parts").digest == train(tmp_path / "whole").digest


@pytest.mark.long
@pytest.mark.parametrize("name", NAMES[1:])
def test_each_model_is_from_a_seed_and_replays(tmp_path, name):
    log = logged(Run(name, "adamw"), tmp_path / "run", 3)
    found = verify(log.path, replay=True, adapter="cpu")
    assert found.replayed and found.document["seeded"] and not found.document["warnings"], found


@pytest.mark.long
def test_the_example_is_killed_and_goes_on_to_the_published_state(tmp_path):
    from samebits.training.format.log import open_log

    command = [sys.executable, "-u", ROOT / "examples" / "train.py", tmp_path / "run"]
    options = {"env": os.environ | {"SAMEBITS_DEVICE": "cpu"}, "text": True}
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as process:
        assert process.stdout.readline().startswith("step 100")
        process.send_signal(signal.SIGKILL)
    assert verify(tmp_path / "run").headline.startswith("UNFINISHED")
    out = subprocess.check_output([*command, "20"], **options)
    published = open_log(ROOT / "results" / "published" / "logs" / "sorter", None)
    assert out.split()[-1] == published.chain.steps[20].root


class Mixed(torch.nn.Module):
    """A tie, a weight in another layout, a half, an empty buffer, and a weight that is frozen."""

    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(2, 4, 2).to(memory_format=torch.channels_last)
        self.a, self.b = torch.nn.Linear(4, 4), torch.nn.Linear(4, 4)
        self.b.weight = self.a.weight
        self.b.bias.requires_grad_(False)
        self.register_buffer("scale", torch.ones(4, dtype=torch.bfloat16))
        self.register_buffer("nothing", torch.zeros(0))

    def forward(self, x):
        return self.b(self.a(self.conv(x).flatten(1)).tanh()) * self.scale


def test_accumulation_an_average_and_data_on_the_device_resume_and_replay(tmp_path):
    def train(path, steps):
        torch.manual_seed(0)
        with torch.device("samebits"):
            model, data, average = Mixed(), torch.rand(20, 2, 2, 2), Mixed()
        optimizer = torch.optim.NAdam(model.parameters())
        schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, [1, 3])
        with sbt.Log(path, model, optimizer, also=[schedule, average], resume=True) as log:
            for _ in range(log.steps, steps):
                optimizer.zero_grad(set_to_none=False)
                for _ in range(2):
                    (loss := model(data[torch.randint(20, (3,))]).square().mean()).backward()
                optimizer.step()
                schedule.step()
                with torch.no_grad():
                    average.a.weight.lerp_(model.a.weight, 0.1)
                log.step(loss=loss)
        return log.digest

    train(tmp_path / "parts", 2)
    assert train(tmp_path / "parts", 4) == train(tmp_path / "whole", 4)
    found = verify(tmp_path / "parts", replay=True, adapter="reference")
    assert found.replayed and found.document["seeded"] and not found.document["warnings"], found
