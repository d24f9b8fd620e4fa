"""The engine: an answer depends on its request alone, and its limits hold."""

import random

import numpy as np
import pytest

import samebits as sb
from benchmarks.seeded_model import prompt_of
from samebits.errors import DeviceError
from samebits.model.request import Overloaded, TooLong
from samebits.model.v2.engine import Engine
from samebits.model.v2.forward import Decoder

PROMPT = prompt_of(150, 331)


def drained(engine):
    updates = []
    while engine.busy:
        updates += engine.step()
    return updates


def traffic(rng):
    """Prompts that share prefixes with each other, under every kind of setting."""
    prompt = [*PROMPT[: rng.choice([1, 63, 64, 65, 128, 129, 140])], rng.randrange(331)]
    options = {
        "temperature": [0, 0.7, 1.5],
        "top_k": [0, 0, 9],
        "top_p": [1, 0.8],
        "min_p": [0, 0, 0.1],
        "n": [1, 1, 3],
        "logprobs": [None, 0, 2],
        "stop": [(), ("a", "e ")],
        "presence_penalty": [0, 0, 0, 1],
        "repetition_penalty": [1, 1, 1, 1.3],
        "logit_bias": [{}, {}, {2: 3}],
    }
    settings = {name: rng.choice(values) for name, values in options.items()}
    return prompt[rng.random() < 0.2 :], settings | {"max_tokens": rng.choice([1, 5, 70])}


@pytest.fixture(scope="module")
def alone(second):
    """Some requests, each with the answer that it gets from an empty engine."""
    rng, found = random.Random(0), []
    for seed in range(14):
        (prompt, settings), engine = traffic(rng), second.engine(batch=1)
        job = engine.submit(engine.request(prompt, seed=seed, **settings))
        drained(engine)
        found.append(job.response)
    return found


@pytest.mark.parametrize(
    ("chunk", "cache_tokens", "batch", "burst"),
    [(1024, 4096, 64, 1), (1024, 384, 8, 5), (37, 256, 3, 1), (128, 1024, 16, 16)],
)
def test_other_traffic_changes_no_answer(
    seeded, alone, monkeypatch, chunk, cache_tokens, batch, burst
):
    """The small caches make choices give up their pages, and start again."""
    monkeypatch.setattr(Engine, "_most_steps", lambda _: burst)
    model, rng = sb.Model(seeded, device="cpu", numerics=2, chunk=chunk), random.Random(chunk)
    engine, jobs, updates = model.engine(cache_tokens=cache_tokens, batch=batch), [], []
    for response in rng.sample(alone * 2, 2 * len(alone)):
        jobs.append((engine.submit(response.request), response))
        if rng.random() < 0.3:
            stranger = engine.submit(rng.choice(alone).request)
            updates += engine.step()
            engine.cancel(stranger)
    updates += drained(engine)
    for job, wanted in jobs:
        assert job.response == wanted
        own = [update for update in updates if update.job is job]
        assert [update.last for update in own] == [False] * (len(own) - 1) + [True]
        for index, choice in enumerate(wanted.choices):
            assert "".join(u.text for u in own if u.index == index) == choice.text
            assert sum((u.tokens for u in own if u.index == index), ()) == choice.tokens
    assert engine.pages_in_use == 0 and any(job.cached_tokens for job, _ in jobs)


def test_each_answer_replays(second, alone):
    assert [second.replay(response) for response in alone] == [None] * len(alone)
    stops = {choice.stop for response in alone for choice in response.choices}
    assert stops == {"end_token", "stop", "max_tokens"}


def test_an_adapter_gives_the_cpus_answers(seeded, second):
    settings = {"max_tokens": 5, "temperature": 1, "top_k": 50, "top_p": 0.9, "seed": [1, 2]}
    prompts = [PROMPT[:9], PROMPT[:3]]
    made = sb.Model(seeded, device="lavapipe", numerics=2).generate_batch(prompts, **settings)
    assert [x.choices for x in made] == [
        x.choices for x in second.generate_batch(prompts, **settings)
    ]


def test_a_shared_prefix_is_read_and_held_once(second, monkeypatch):
    engine = second.engine()
    job = engine.submit(engine.request(PROMPT, max_tokens=20, n=4, temperature=1))
    for _ in range(6):
        engine.step()
    assert engine.pages_in_use == 2 + 4 and job.cached_tokens == 0
    drained(engine)
    assert len({choice.tokens for choice in job.response.choices}) == 4
    for prompt, found in ((PROMPT, 128), (PROMPT[:128], 64), ([5, *PROMPT[1:]], 0)):
        job = engine.submit(engine.request(prompt, max_tokens=1))
        assert drained(engine) and job.cached_tokens == found


def test_a_cancelled_job_frees_its_pages_and_its_place(second):
    engine = second.engine(batch=1, queue=3)
    job = engine.submit(engine.request(PROMPT, n=3))
    with pytest.raises(Overloaded):
        engine.submit(job.request)
    assert engine.step() is not None and engine.pages_in_use == 3
    engine.cancel(job)
    assert engine.step() == [] and not (engine.busy or engine.pages_in_use or job.response)
    engine.submit(job.request)


def test_a_small_cache_lowers_max_tokens_so_that_a_replay_agrees(second):
    engine = second.engine(cache_tokens=64)
    job = engine.submit(engine.request(PROMPT[:60]))
    drained(engine)
    assert (job.response.stop, len(job.response.tokens)) == ("max_tokens", 4)
    assert second.replay(job.response) is None
    with pytest.raises(TooLong):
        engine.request(PROMPT[:64])
    with pytest.raises(TooLong):
        engine.submit(second.engine().request(PROMPT[:60]))
    assert second.generate(prompt_of(250, 331)).stop == "context"


def raising(device, x):
    raise DeviceError("it is gone")


def silent(device, x):
    return np.zeros(x.shape, x.dtype)


def crashing(device, x):
    raise RuntimeError("the driver's own error")


@pytest.mark.parametrize("load", [raising, silent, crashing])
def test_a_lost_device_fails_every_job_and_answers_none(second, monkeypatch, load):
    engine = second.engine(batch=1)
    jobs = [engine.submit(engine.request("Hi", max_tokens=2)) for _ in range(2)]
    engine.step()
    monkeypatch.setattr(type(sb.device("cpu")), "_load", load)
    updates = drained(engine)
    assert [(u.job, u.error, u.last) for u in updates] == [(j, engine.failure, True) for j in jobs]
    assert not any(job.response for job in jobs) and not engine.pages_in_use
    with pytest.raises(DeviceError):
        engine.submit(jobs[0].request)


def test_logits_that_are_not_finite_fail_only_their_own_job(seeded, second, monkeypatch):
    def spoiled(self, states, usual=Decoder.logits):
        return sb.where(sb.equal(sb.arange(len(states))[:, None], 1), np.nan, usual(self, states))

    monkeypatch.setattr(Decoder, "logits", spoiled)
    engine = sb.Model(seeded, device="cpu", numerics=2).engine()
    good, bad = (engine.submit(engine.request("Hi", max_tokens=3)) for _ in range(2))
    drained(engine)
    monkeypatch.undo()
    assert "not finite" in str(bad.error) and not bad.response and not engine.failure
    assert good.response.choices == second.generate("Hi", max_tokens=3).choices


def test_bytes_that_never_make_a_character_are_not_held_for_ever(second):
    (lead, _) = second.encode("é", raw=True)
    assert list(second.stream("Hi", max_tokens=70, logit_bias={lead: 100})) == [
        "\ufffd" * 64,
        "\ufffd" * 6,
    ]


def test_streams_can_be_interleaved_or_dropped(second):
    settings = {"max_tokens": 9, "temperature": 1}
    first, other = (second.stream("Hi", seed=seed, **settings) for seed in (1, 2))
    pieces = [next(first), next(other), next(second.stream("dropped"))][:1] + list(first)
    assert "".join(pieces) == first.result().text == second.generate("Hi", seed=1, **settings).text
    assert other.result() == second.generate("Hi", seed=2, **settings)


@pytest.mark.parametrize("options", [{"batch": 0}, {"queue": 0}, {"cache_tokens": 2**40}])
def test_a_wrong_limit_is_named(second, cpu, options):
    with pytest.raises(sb.SamebitsError, match=next(iter(options))):
        second.engine(**options)
    with pytest.raises(sb.SamebitsError, match="numerics=2"):
        cpu.engine()
