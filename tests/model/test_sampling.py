"""Sampling, held to the steps that docs/numerics.md gives."""

from collections import Counter
from fractions import Fraction
from itertools import accumulate

import numpy as np
import pytest

import samebits as sb
from samebits.model.transcript import Sampling
from samebits.model.v1.sampling import choose


def by_the_docs(logits, step, temperature, top_k, top_p, seed):
    x = sb.asarray(logits, device=sb.device("cpu"))
    exps = np.asarray(sb.exp((x - float(logits.max())) / temperature))
    weights = [int(Fraction(float(e)) * 2**32) for e in exps]
    ranked = sorted(range(len(logits)), key=lambda token: (-logits[token], token))[: top_k or None]
    enough = Fraction(float(np.float32(top_p))) * sum(weights[token] for token in ranked)
    sums = accumulate(weights[token] for token in ranked)
    kept = sorted(ranked[: next(n for n, total in enumerate(sums, 1) if total >= enough)])
    key = (seed % 2**32, seed // 2**32)
    words = np.asarray(sb.philox(1, key=key, counter=step, device=x.device))[0].tolist()
    target = (words[0] + 2**32 * words[1]) * sum(weights[token] for token in kept) // 2**64
    sums = accumulate(weights[token] for token in kept)
    return next(token for token, total in zip(kept, sums, strict=True) if total > target)


def test_every_choice_is_the_one_that_the_docs_specify():
    rng = np.random.default_rng(1)
    for _ in range(400):
        logits = (rng.standard_normal(40) * 2).round(rng.integers(3)).astype(np.float32)
        logits[rng.integers(40)] = -np.inf
        settings = {
            "temperature": rng.choice([1e-3, 0.7, 1, 30]).item(),
            "top_k": rng.choice([0, 0, 1, 5, 99]).item(),
            "top_p": rng.choice([1, 1, 0, 0.3, 0.9]).item(),
            "seed": int(rng.integers(2**53)),
        }
        step = int(rng.integers(1000))
        assert choose(Sampling(**settings), logits, step) == by_the_docs(logits, step, **settings)


def test_the_worked_example_of_the_docs():
    """Random123's answer for key and counter 0 begins 6627e8d5 e169c58d: 0.88 of the way along."""
    assert choose(Sampling(temperature=1), np.zeros(100, np.float32), 0) == 88


def test_draws_follow_the_softmax():
    chances = np.array([0.5, 0.3, 0.15, 0.05])
    logits, sampling = (2 * np.log(chances)).astype(np.float32), Sampling(temperature=2, seed=3)
    counts = Counter(choose(sampling, logits, step) for step in range(1000))
    assert np.allclose([counts[token] / 1000 for token in range(4)], chances, atol=0.04)


@pytest.mark.parametrize(
    ("settings", "chosen"),
    [
        ({}, {1}),
        ({"temperature": 1e-46}, {1}),
        ({"temperature": 1e-44}, {1, 2, 4, 5}),
        ({"temperature": 1, "top_k": 3}, {1, 2, 4}),
        ({"temperature": 1, "top_p": 0.5}, {1, 2}),
        ({"temperature": 1, "top_p": 0.5000001}, {1, 2, 4}),
    ],
)
def test_a_tie_goes_to_the_lower_token(settings, chosen):
    logits = np.array([-99, -0.0, 0, -np.inf, 0, 0], np.float32)
    assert {choose(Sampling(**settings), logits, step) for step in range(40)} == chosen


@pytest.mark.parametrize("logits", [[0, np.nan], [np.inf, 0], [-np.inf, -np.inf]])
def test_logits_that_allow_no_choice_are_an_error(logits):
    with pytest.raises(sb.SamebitsError, match="none can be chosen"):
        choose(Sampling(), np.array(logits, np.float32), 0)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_tokens", 0),
        ("max_tokens", 2.5),
        ("temperature", -1),
        ("temperature", float("nan")),
        ("top_k", True),
        ("top_p", 1.5),
        ("seed", -1),
        ("seed", 2**53),
        ("repetition_penalty", 1.1),
    ],
)
def test_a_wrong_setting_is_refused_by_name(cpu, name, value):
    with pytest.raises(sb.SamebitsError, match=name):
        cpu.generate("hi", **{name: value})


def test_the_models_own_settings_are_the_defaults(edit):
    wishes = {"temperature": 0.6, "top_p": 0.9, "top_k": 7, "max_new_tokens": 3}
    model = sb.Model(edit("generation_config.json", do_sample=True, **wishes), device="cpu")
    assert model.generate("hi").sampling == Sampling(3, 0.6, 7, 0.9)
    assert model.generate("hi", temperature=0, top_k=None).sampling == Sampling(3, 0, 7, 0.9)
    greedy = sb.Model(edit("generation_config.json", do_sample=False), device="cpu")
    assert greedy.generate("hi").sampling.temperature == 0


def test_each_way_of_stopping(cpu, edit):
    whole = cpu.generate("hi", max_tokens=5, temperature=1)
    assert (whole.stop, len(whole.tokens)) == ("max_tokens", 5)
    full = cpu.generate([5] * 254, max_tokens=5)
    assert (full.stop, len(full.tokens)) == ("context", 2) and cpu.replay(full) is None
    ending = sb.Model(edit(eos_token_id=[2, whole.tokens[2]]), device="cpu")
    ended = ending.generate("hi", max_tokens=5, temperature=1)
    assert (ended.stop, ended.tokens) == ("end_token", whole.tokens[:3])
    assert ended.text == cpu.decode(whole.tokens[:2]) and ending.replay(ended) is None
