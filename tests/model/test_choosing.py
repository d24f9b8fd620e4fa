"""Sampling in `numerics` 2, held to the steps that docs/numerics.md gives."""

import hashlib
import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

import samebits as sb
from samebits.graph.tracing import Tracer
from samebits.model.request import BadSetting
from samebits.ops.cutoffs import CUTOFF
from samebits.reference import ops

PROMPT, F = [5, 300, 77, 5], np.float32


def by_the_docs(logits, settings, choice, produced):
    z, counts = logits.copy(), Counter(produced)
    for token in {*PROMPT, *produced}:
        r = F(settings.repetition_penalty)
        z[token] = z[token] * r if z[token] < 0 else z[token] / r
    for token, count in counts.items():
        z[token] -= F(count) * F(settings.frequency_penalty) + F(settings.presence_penalty)
    for token, bias in settings.logit_bias:
        z[token] += F(bias)
    if not settings.temperature:
        return int(z.argmax())
    powers = sb.asarray((z - z.max()) / F(settings.temperature), device="reference")
    weights = [int(float(x) * 2**31) for x in np.asarray(sb.nn.exp(powers))]

    def kept(least):
        return [weight if weight >= least else 0 for weight in weights]

    if settings.top_k:
        weights = kept(sorted(weights)[-min(settings.top_k, len(weights))])
    dropped = min(math.floor((1 - Fraction(settings.top_p)) * 2**32), 2**32 - 1)
    enough = sum(weights) - (sum(weights) * dropped >> 32)
    weights = kept(next(w for w in sorted(weights)[::-1] if sum(kept(w)) >= enough))
    weights = kept(Fraction(settings.min_p) * 2**31)
    key, counter = (settings.seed % 2**32, settings.seed >> 32), len(produced) + 2**64 * choice
    low, high = ops.philox(1, key=key, counter=counter)[0, :2].tolist()
    target = (low + 2**32 * high) * sum(weights) >> 64
    return next(at for at, total in enumerate(np.cumsum(weights)) if total > target)


@pytest.mark.parametrize(
    "settings",
    [
        {"temperature": 1, "seed": 2**53 - 1},
        {"temperature": 0.01},
        {"temperature": 2, "top_k": 5, "top_p": 0.7},
        {"temperature": 1, "top_k": 1000, "top_p": 0.3},
        {"temperature": 1, "top_p": 0},
        {"temperature": 1.3, "min_p": 0.3},
        {"repetition_penalty": 1.4},
        {"frequency_penalty": 0.3, "presence_penalty": 0.2},
        {"temperature": 1, "frequency_penalty": -2, "logit_bias": {5: 2.5, 9: -100}},
        {"temperature": 1, "logit_bias": {7: 5}},
    ],
)
def test_each_token_is_the_one_that_the_docs_give(second, settings):
    made = second.generate(PROMPT, max_tokens=10, n=2, logprobs=3, **settings)
    for index, choice in enumerate(made.choices):
        tokens = [token.id for token in choice.tokens]
        logits = second.logits(PROMPT + tokens)[len(PROMPT) - 1 :]
        logs = np.asarray(sb.nn.log_softmax(sb.asarray(logits, device="reference")))
        for step, token in enumerate(choice.tokens):
            assert token.id == by_the_docs(logits[step], made.sampling, index, tokens[:step])
            likeliest = np.argsort(-logs[step], kind="stable")[:3]
            assert token.logprob == logs[step, token.id]
            assert token.top == tuple(zip(likeliest, logs[step, likeliest], strict=True))


def test_the_digest_is_of_the_state_that_fixes_the_logits(second):
    network = second._generator._network
    _, states = next(network.through(second._generator._cache(4), PROMPT, 0, 3))
    (token,) = second.generate(PROMPT, max_tokens=1).choices[0].tokens
    assert token.state_sha256 == hashlib.sha256(np.asarray(states).astype("<f4")).hexdigest()
    assert np.asarray(network.logits(states)).tobytes() == second.logits(PROMPT)[3].tobytes()


@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize("name", ["lavapipe", "cpu"])
def test_the_kernel_finds_each_cutoff(name, counted):
    rng = np.random.default_rng(0)
    weights = rng.integers(2**32, size=(12, 9000), dtype="u4") >> np.arange(0, 36, 3)[:, None]
    weights = weights.astype("u4")
    weights[1], weights[2, 100:] = 2**32 - 1, 0
    terms = (weights > 0) if counted else weights
    enough = (terms.sum(1, dtype="i8") * rng.random(12)).astype("i8") + 1
    trace = Tracer()
    graph = trace.graph([trace(CUTOFF, weights, enough, counted=counted)])
    device = sb.device(name)
    found = np.asarray(sb.Array(device, device._prepare(graph)([])[0], *graph.outputs[0][1:]))
    for row, each, wanted, least in zip(weights[:-1], terms, enough, found, strict=False):
        assert each[row > least].sum(dtype="i8") < wanted <= each[row >= least].sum(dtype="i8")
    assert found[-1] == 0 and not weights[-1].any()


def test_a_stop_string_ends_the_text_wherever_tokens_cut_it(second):
    settings = {"max_tokens": 40, "temperature": 1, "logit_bias": dict.fromkeys(range(259, 285), 6)}
    whole = second.generate("Hi", **settings).text
    for start in range(0, 30, 3):
        stop = whole[start : start + 5]
        stream = second.stream("Hi", stop=[stop, f"{whole[:3]}\0"], **settings)
        assert "".join(stream) == stream.result().text == whole[: whole.index(stop)]
        assert stream.result().stop == "stop"
    assert second.generate("Hi", stop=f"{whole[-4:]}\0", **settings).text == whole


@pytest.mark.parametrize("fixture", ["cpu", "second"])
def test_each_sequence_of_a_batch_may_have_its_own_seed(request, fixture):
    model, settings = request.getfixturevalue(fixture), {"max_tokens": 5, "temperature": 1}
    made = model.generate_batch(["Hi"] * 2, seed=[3, 4], **settings)
    assert made == [model.generate("Hi", seed=seed, **settings) for seed in (3, 4)]
    assert made[0].tokens != made[1].tokens
    with pytest.raises(sb.SamebitsError, match="one for each prompt"):
        model.generate_batch(["Hi"] * 2, seed=[3])


@pytest.mark.parametrize(
    "settings",
    [
        {"temperature": float("nan")},
        {"n": 129},
        {"stop": ""},
        {"stop": ["\ud800"]},
        {"stop": 5},
        {"logprobs": 21},
        {"logit_bias": {331: 1}},
        {"logit_bias": {"5": 1}},
        {"logit_bias": 5},
        {"repetition_penalty": 0},
        {"num_beams": 2},
    ],
    ids=str,
)
def test_a_wrong_setting_is_named(second, settings):
    with pytest.raises(BadSetting) as caught:
        second.generate("Hi", **settings)
    assert [caught.value.name] == list(settings) and caught.value.name in str(caught.value)


def test_numerics_1_names_what_needs_2(cpu):
    with pytest.raises(BadSetting, match=r"stop.*numerics 2"):
        cpu.generate("Hi", stop="a")
