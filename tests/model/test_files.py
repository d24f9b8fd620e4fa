"""How `numerics` 2 reads a model's files, and that 1 still reads them as it did."""

import json

import numpy as np
import pytest

import samebits as sb
from benchmarks.seeded_model import write_safetensors
from tests.model.test_loading import NORM, TOKENS, shard, tensors  # noqa: F401

GENERATION = "generation_config.json"


def load(folder, numerics=2):
    return sb.Model(folder, device="cpu", numerics=numerics)


def refused(folder):
    with pytest.raises(sb.SamebitsError) as caught:
        load(folder)
    assert caught.value.exit_code == 2
    return str(caught.value)


def test_the_default_is_1_for_the_models_that_it_loads(folder, edit):
    assert load(folder, None).numerics == 1
    assert load(edit(GENERATION, output_scores=False), None).numerics == 2
    with pytest.raises(sb.SamebitsError, match="output_scores"):
        load(folder, 1)
    with pytest.raises(sb.SamebitsError, match="1 or 2"):
        load(folder, True)


def test_only_2_reads_the_special_tokens_map(folder, edit):
    edit("tokenizer_config.json", bos_token=None, chat_template="{{ bos_token }}a")
    edit("special_tokens_map.json", bos_token="<|turn|>")
    first, second = load(folder, 1), load(folder)
    assert [1, *first.encode("x")] == second.encode("x")
    assert second.files.keys() - first.files.keys() == {"special_tokens_map.json"}
    assert first.files.items() < second.files.items()


def test_end_tokens_come_from_the_first_place_that_has_them(folder, edit):
    def ends(numerics=2):
        model = load(folder, numerics)
        made = {t: model.generate([5], max_tokens=1, logit_bias={t: 100}) for t in (0, 1, 2, 7)}
        return [token for token in made if made[token].stop == "end_token"]

    config = json.loads((folder / "config.json").read_bytes())
    del config["eos_token_id"]
    (folder / "config.json").write_text(json.dumps(config))
    edit("tokenizer_config.json", eos_token="<|pad|>")
    assert ends() == [2]
    assert edit(eos_token_id=None) and ends() == [0]
    assert edit(eos_token_id=[1, 7]) and edit(GENERATION) and ends() == [1, 7]
    assert edit(GENERATION, eos_token_id=7) and ends() == [7]


def test_sampling_takes_transformers_default_top_k_only_in_2(folder, edit):
    edit(GENERATION, do_sample=True, max_new_tokens=1)
    assert [load(folder, n).generate("a").sampling.top_k for n in (1, 2)] == [0, 50]
    edit(GENERATION, top_k=0, repetition_penalty=1.05, stop_strings="x", min_p=0.1)
    settings = load(folder).generate("a").sampling
    assert (settings.top_k, settings.repetition_penalty, settings.stop) == (0, 1.05, ("x",))


def test_parts_are_joined_for_a_template_that_takes_text(second):
    parts = [{"type": "text", "text": text} for text in ("Hel", "lo")]
    assert second.encode([{"role": "user", "content": parts}]) == second.encode("Hello")
    for message, said in (
        ({"role": "user", "content": [{"type": "image_url"}]}, "each part"),
        ({"role": "user", "content": b"x"}, "JSON"),
        ({"role": "user", "content": "\ud800"}, "Unicode"),
    ):
        with pytest.raises(sb.SamebitsError, match=said):
            second.generate([message])


def test_a_tokens_spelling_is_its_bytes(second):
    spelled = map(second.engine().spelling, second.encode("<|turn|>é a\n", raw=True))
    assert b"".join(spelled) == "<|turn|>é a\n".encode()


@pytest.mark.parametrize(
    ("file", "settings", "said"),
    [
        ("config.json", {"model_type": "mamba"}, "one of llama, mistral"),
        ("config.json", {"model_type": ["llama"]}, "model_type"),
        ("config.json", {"quantization_config": {"bits": 4}}, "quantization_config"),
        ("config.json", {"rope_scaling": {"type": "dynamic", "factor": 2}}, "rope_type"),
        ("config.json", {"rope_scaling": {"rope_type": "llama3", "factor": 2}}, "low_freq"),
        ("config.json", {"hidden_act": "mish"}, "hidden_act"),
        ("config.json", {"num_hidden_layers": 10**6}, "num_hidden_layers"),
        ("config.json", {"num_hidden_layers": 1}, "has no place"),
        ("config.json", {"attention_bias": True}, "which the weights lack"),
        ("config.json", {"intermediate_size": 99}, "the config calls for"),
        (GENERATION, {"num_beams": 4}, "num_beams = 4"),
        (GENERATION, {"top_p": 4}, "top_p"),
        ("tokenizer_config.json", {"added_tokens_decoder": [1]}, "malformed"),
    ],
)
def test_what_is_wrong_or_not_implemented_is_named(edit, file, settings, said):
    assert said in refused(edit(file, **settings))


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda data: data[:-1], "do not fill it"),
        (lambda data: data + b"\0", "do not fill it"),
        (lambda data: b"version https://git-lfs", "git lfs pull"),
        (lambda data: b"", "no whole header"),
        (lambda data: data.replace(b"[331, 72]", b"[331, 73]"), "its header"),
        (lambda data: data.replace(b'"BF16"', b' "I16"', 1), "dtype I16"),
    ],
)
def test_damaged_weights_are_named(folder, change, said):
    path = folder / "model.safetensors"
    path.write_bytes(change(path.read_bytes()))
    assert said in refused(folder)


def test_shards_and_stored_types_change_no_bit(folder, tensors, second):  # noqa: F811
    wanted, head = second.logits(TOKENS).tobytes(), tensors["model.embed_tokens.weight"]
    mixed = "model.layers.0.self_attn.k_proj.weight"
    items = list((tensors | {mixed: (tensors[mixed].view("u4") >> 16).astype("u2")}).items())
    shard(folder, dict(items[::2]), dict(items[1::2]), {"lm_head.weight": head})
    assert load(folder).logits(TOKENS).tobytes() == wanted
    assert load(folder).files == load(folder, 1).files
    write_safetensors(folder / "part-2.safetensors", {"lm_head.weight": -head})
    assert "tie_word_embeddings" in refused(folder)
    shard(folder, dict(items[:3]), dict(items[2:]))
    assert "twice" in refused(folder)


def test_weights_stay_packed(seeded):
    weights = load(seeded)._generator._network._decoder.weights
    held = sum(np.dtype(x.dtype).itemsize * x.size for x in weights.values())
    assert held < 1.01 * (seeded / "model.safetensors").stat().st_size
