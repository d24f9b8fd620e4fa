"""The logits are a Llama's, and their bits depend on nothing but the model and the tokens."""

import json

import numpy as np
import pytest

import samebits as sb
from benchmarks.seeded_model import prompt_of, seeded_tensors, write_model, write_safetensors
from samebits.model.v1 import passes
from samebits.runtime.executable import Executable
from samebits.runtime.gpu import GpuDevice

TOKENS = prompt_of(19, 331)
SAMPLED = {"max_tokens": 4, "temperature": 0.9, "seed": 5}


def same(a, b):
    return a.shape == b.shape and a.tobytes() == b.tobytes()


def widened(bf16):
    return (bf16.astype(np.uint32) << 16).view(np.float32)


def llama(config, tokens):
    """The architecture in float64, sharing no code with the package."""
    w = {name: widened(t).astype(np.float64) for name, t in seeded_tensors(config).items()}
    count, heads = len(tokens), config["num_attention_heads"]
    size = config.get("head_dim", config["hidden_size"] // heads)
    angles = np.outer(range(count), config["rope_theta"] ** (-np.arange(0, size, 2) / size))

    def norm(x, name):
        return x / np.sqrt((x * x).mean(1, keepdims=True) + config["rms_norm_eps"]) * w[name]

    def split(x):
        x = x.reshape(count, -1, size).transpose(1, 0, 2)
        return np.repeat(x, heads // len(x), axis=0)

    def turn(x):
        pairs = (x[..., : size // 2] + 1j * x[..., size // 2 :]) * np.exp(1j * angles)
        return np.concatenate([pairs.real, pairs.imag], axis=-1)

    x = w["model.embed_tokens.weight"][tokens]
    for layer in range(config["num_hidden_layers"]):
        at = f"model.layers.{layer}"
        h = norm(x, f"{at}.input_layernorm.weight")
        q, k, v = (split(h @ w[f"{at}.self_attn.{n}_proj.weight"].T) for n in "qkv")
        p = np.tril(np.exp(turn(q) @ turn(k).transpose(0, 2, 1) / np.sqrt(size)))
        mixed = (p / p.sum(-1, keepdims=True) @ v).transpose(1, 0, 2).reshape(count, -1)
        x = x + mixed @ w[f"{at}.self_attn.o_proj.weight"].T
        h = norm(x, f"{at}.post_attention_layernorm.weight")
        gate, up = (h @ w[f"{at}.mlp.{n}_proj.weight"].T for n in ("gate", "up"))
        x = x + (gate / (1 + np.exp(-gate)) * up) @ w[f"{at}.mlp.down_proj.weight"].T
    head = w.get("lm_head.weight", w["model.embed_tokens.weight"])
    return norm(x, "model.norm.weight") @ head.T


OTHER_SHAPE = {"tie_word_embeddings": False, "head_dim": 20, "num_key_value_heads": 6}


@pytest.mark.parametrize(
    "settings", [{}, OTHER_SHAPE, {"rope_theta": 50, "rms_norm_eps": 0.1, "num_key_value_heads": 1}]
)
def test_the_logits_are_those_of_a_llama_in_float64(tmp_path, settings):
    folder = write_model(tmp_path, **settings)
    wanted = llama(json.loads((folder / "config.json").read_bytes()), TOKENS)
    assert np.abs(sb.Model(folder, device="cpu").logits(TOKENS) - wanted).max() < 2e-5


@pytest.mark.parametrize("chunk", [1, 2, 7, 18])
def test_no_cut_of_the_prompt_changes_a_bit(seeded, cpu, chunk):
    assert same(sb.Model(seeded, device="cpu", chunk=chunk).logits(TOKENS), cpu.logits(TOKENS))


def test_a_pass_is_cut_where_its_logits_would_be_too_large(seeded, cpu, monkeypatch):
    monkeypatch.setattr(passes, "_PASS_BYTES", 4 * 331 * 5)
    assert same(sb.Model(seeded, device="cpu").logits(TOKENS), cpu.logits(TOKENS))


def test_the_cache_gives_what_a_fresh_pass_over_each_prefix_gives(cpu):
    made = cpu.generate(TOKENS, **SAMPLED)
    fresh = [cpu.logits([*TOKENS, *made.tokens[:step]])[-1] for step in range(4)]
    assert made.logits_sha256 == tuple(map(sb.digest, fresh))


def test_a_batch_gives_what_each_sequence_gives_alone(cpu):
    sequences = [TOKENS, TOKENS[3:4], TOKENS[::-1][:11]]
    assert all(map(same, cpu.logits_batch(sequences), map(cpu.logits, sequences)))
    alone = [cpu.generate(tokens, **SAMPLED) for tokens in sequences]
    assert cpu.generate_batch(sequences, **SAMPLED) == alone
    assert cpu.generate_batch([]) == cpu.logits_batch([]) == []


def test_each_adapter_gives_the_cpus_bits_in_batches_chunks_and_steps(runner, seeded, cpu):
    """The first pass is tiled and padded, and holds two sequences. The others are thin."""
    model = sb.Model(seeded, device=sb.device(runner.adapter), chunk=13)
    prompts = [TOKENS[:4], TOKENS[4:15]]
    made = model.generate_batch(prompts, **SAMPLED | {"max_tokens": 3})
    assert made[0].device == runner.adapter.name
    assert [cpu.replay(generation) for generation in made] == [None, None]
    assert same(model.logits(TOKENS[:10]), cpu.logits(TOKENS[:10]))


@pytest.mark.parametrize("arithmetic", ["auto", "soft"])
def test_an_adapter_gives_the_cpus_bits_for_subnormal_weights(tmp_path, swiftshader, arithmetic):
    """SwiftShader flushes subnormals, so the guards must take these rows, whole and by steps."""
    folder = write_model(tmp_path, num_hidden_layers=1, vocab_size=259, **OTHER_SHAPE)
    tensors = seeded_tensors(json.loads((folder / "config.json").read_bytes()))
    tensors["lm_head.weight"][70:80] &= 0x807F
    write_safetensors(folder / "model.safetensors", tensors)
    model = sb.Model(folder, device=sb.device(swiftshader.adapter, arithmetic=arithmetic))
    wanted = sb.Model(folder, device="cpu").logits(range(9))
    assert ((wanted != 0) & (np.abs(wanted) < 2.0**-126)).any()
    assert same(model.logits(range(9)), wanted) and same(model.logits([0]), wanted[:1])


def test_the_attention_for_long_prompts_keeps_sequences_apart(tmp_path, lavapipe, monkeypatch):
    monkeypatch.setattr("samebits.kernels.attention._ENOUGH_HEADS", 1)
    folder = write_model(tmp_path, num_hidden_layers=1)
    sequences = [prompt_of(70, 331), TOKENS[::-1]]
    logits = sb.Model(folder, device=sb.device(lavapipe.adapter)).logits_batch(sequences)
    assert all(map(same, logits, sb.Model(folder, device="cpu").logits_batch(sequences)))


def test_tables_larger_than_a_binding_are_split(lavapipe, seeded, cpu):
    device = GpuDevice(sb.device(lavapipe.adapter)._stream, "auto", binding_words=4096)
    made = sb.Model(seeded, device=device).generate(TOKENS[:9], max_tokens=2)
    assert cpu.replay(made) is None


def test_steps_reuse_one_trace_and_a_replay_is_one_pass(lavapipe, seeded, monkeypatch):
    model, runs, run = sb.Model(seeded, device=sb.device(lavapipe.adapter)), [], Executable.run
    model.generate(TOKENS[:3], **SAMPLED)
    monkeypatch.setattr(
        Executable, "run", lambda self, *args: (runs.append(self), run(self, *args))
    )
    made = model.generate(TOKENS[:3], **SAMPLED)
    assert len(runs) == 4 and len(set(runs)) == 2
    runs.clear()
    assert model.replay(made) is None and len(runs) == 1


def test_passes_of_many_sizes_leave_no_memory_behind(lavapipe, seeded, monkeypatch):
    monkeypatch.setattr("samebits.runtime.stream.Stream.enqueue", lambda *_: None)
    device = sb.device(lavapipe.adapter)
    model, held = sb.Model(seeded, device=device), []
    for lengths in ((200, 100, 50), (256, 224, 160, 128, 80, 200, 100, 50)):
        device.trim()
        for length in lengths:
            model.logits([5] * length)
        held.append(device.memory().held)
    assert held[1] <= 1.1 * held[0]


def test_streams_that_take_turns_keep_their_own_caches(cpu):
    prompts = ["one", "another"]
    streams = [cpu.stream(prompt, **SAMPLED) for prompt in prompts]
    firsts = [next(stream) for stream in streams]
    results = [stream.result() for stream in streams]
    assert results == [cpu.generate(prompt, **SAMPLED) for prompt in prompts]
    assert all(r.text.startswith(first) for r, first in zip(results, firsts, strict=True))


def test_auto_prefers_the_cpu_to_a_software_adapter(seeded):
    best = sb.device()
    hardware = best.adapter.substrate == "hardware"
    assert sb.Model(seeded).device == (best.name if hardware else "cpu")


@pytest.mark.parametrize("arithmetic", ["pinned", "native"])
def test_an_arithmetic_that_promises_no_bits_is_refused(seeded, lavapipe, arithmetic):
    with pytest.raises(sb.SamebitsError, match=f"arithmetic {arithmetic}"):
        sb.Model(seeded, device=sb.device(lavapipe.adapter, arithmetic=arithmetic))
