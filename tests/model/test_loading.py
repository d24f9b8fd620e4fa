"""Reading a model as people really store one, and refusing what is not implemented."""

import json
import shutil
import sys

import huggingface_hub.constants
import numpy as np
import pytest

import samebits as sb
from benchmarks.seeded_model import seeded_tensors, write_safetensors

TOKENS = [5, 300, 77]
NORM = "model.norm.weight"


def load(folder):
    return sb.Model(folder, device="cpu", numerics=1)


def refused(folder):
    with pytest.raises(sb.SamebitsError) as caught:
        load(folder)
    assert caught.value.exit_code == 2
    return str(caught.value)


@pytest.fixture
def tensors(folder):
    """The weights in f32."""
    bf16 = seeded_tensors(json.loads((folder / "config.json").read_bytes()))
    return {name: (t.astype(np.uint32) << 16).view(np.float32) for name, t in bf16.items()}


def logits_with(folder, tensors):
    write_safetensors(folder / "model.safetensors", tensors)
    return load(folder).logits(TOKENS).tobytes()


def shard(folder, *parts):
    (folder / "model.safetensors").unlink(missing_ok=True)
    places = {}
    for index, part in enumerate(parts):
        write_safetensors(folder / f"part-{index}.safetensors", part)
        places |= dict.fromkeys(part, f"part-{index}.safetensors")
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))


def test_bf16_and_f16_are_widened_exactly(folder, tensors, cpu):
    assert logits_with(folder, tensors) == cpu.logits(TOKENS).tobytes()
    halves = {name: (t * np.float32(1.001)).astype(np.float16) for name, t in tensors.items()}
    singles = {name: t.astype(np.float32) for name, t in halves.items()}
    assert logits_with(folder, halves) == logits_with(folder, singles)


def test_shards_give_the_same_model_and_are_each_hashed(folder, tensors, cpu):
    items = list(tensors.items())
    shard(folder, dict(items[::2]), dict(items[1::2]))
    model = load(folder)
    assert model.logits(TOKENS).tobytes() == cpu.logits(TOKENS).tobytes()
    assert {"part-0.safetensors", "part-1.safetensors"} < model.files.keys()
    (folder / "part-1.safetensors").unlink()
    assert "no part-1.safetensors" in refused(folder)
    shard(folder, dict(items[:3]), dict(items[2:]))
    assert "in an earlier shard" in refused(folder)


def test_a_shard_cannot_be_outside_the_folder(folder, edit):
    (folder / "model.safetensors").rename(folder.parent / "outside.safetensors")
    assert "neither model.safetensors nor" in refused(folder)
    edit("model.safetensors.index.json", weight_map={NORM: "../outside.safetensors"})
    assert "a file of this folder" in refused(folder)


def test_a_tied_head_may_be_stored_twice_but_must_not_differ(folder, tensors, cpu):
    head = tensors["model.embed_tokens.weight"]
    assert logits_with(folder, tensors | {"lm_head.weight": head}) == cpu.logits(TOKENS).tobytes()
    with pytest.raises(sb.SamebitsError, match="tie_word_embeddings"):
        logits_with(folder, tensors | {"lm_head.weight": -head})


def test_a_tensor_that_is_missing_misshapen_or_unused_is_named(folder, tensors):
    bias = "model.layers.0.self_attn.q_proj.bias"
    for changed, said in (
        ({name: t for name, t in tensors.items() if name != NORM}, f"calls for {NORM}"),
        (tensors | {NORM: tensors[NORM][:70]}, rf"{NORM} is \(70,\)"),
        (tensors | {bias: tensors[NORM]}, f"hold {bias}"),
    ):
        with pytest.raises(sb.SamebitsError, match=said):
            logits_with(folder, changed)


@pytest.mark.parametrize(
    ("file", "change", "said"),
    [
        ("model.safetensors", lambda data: data[:-1], "not a whole safetensors file"),
        ("model.safetensors", lambda data: b"version https://git-lfs", "git lfs pull"),
        ("model.safetensors", lambda data: data.replace(b'"BF16"', b' "I16"', 1), "dtype I16"),
        ("config.json", lambda data: data[:-1], "not valid JSON"),
        ("config.json", lambda data: b"[" * 100000, "not valid JSON"),
        ("config.json", lambda data: b"[]", "JSON object"),
        ("config.json", lambda data: data.decode().encode("utf-16"), "not UTF-8"),
        ("tokenizer.json", lambda data: b"{}", "not a usable tokenizer"),
    ],
)
def test_a_damaged_file_is_named(folder, file, change, said):
    (folder / file).write_bytes(change((folder / file).read_bytes()))
    assert file in (message := refused(folder)) and said in message


@pytest.mark.parametrize(
    ("file", "name", "value"),
    [
        ("config.json", "model_type", "qwen2"),
        ("config.json", "architectures", ["LlamaForSequenceClassification"]),
        ("config.json", "rope_scaling", {"rope_type": "llama3", "factor": 8}),
        ("config.json", "rope_parameters", {"rope_type": "yarn"}),
        ("config.json", "attention_bias", True),
        ("config.json", "hidden_act", "gelu"),
        ("config.json", "sliding_window", 4096),
        ("config.json", "quantization_config", {"bits": 4}),
        ("config.json", "a_setting_from_the_future", 0),
        ("config.json", "num_key_value_heads", 4),
        ("config.json", "head_dim", 13),
        ("config.json", "hidden_size", "72"),
        ("config.json", "rms_norm_eps", -1),
        ("generation_config.json", "repetition_penalty", 1.1),
        ("generation_config.json", "num_beams", 4),
        ("generation_config.json", "top_p", 2),
    ],
)
def test_a_setting_that_is_not_implemented_is_refused_by_name(edit, file, name, value):
    assert name in (message := refused(edit(file, **{name: value}))) and file in message


def test_a_config_of_transformers_5_is_read(edit, cpu):
    rope = {"rope_type": "default", "rope_theta": 100000.0}
    folder = edit(rope_theta=None, rope_parameters=rope, dtype="bfloat16", mlp_bias=False)
    assert load(folder).logits(TOKENS).tobytes() == cpu.logits(TOKENS).tobytes()


def test_a_windows_checkout_is_the_same_model(folder):
    config = folder / "config.json"
    text = json.dumps(json.loads(config.read_bytes()), indent=2)
    config.write_bytes(text.encode())
    clean = load(folder).files
    config.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load(folder).files == clean


def test_a_hub_name_is_pinned_to_its_commit_and_refused_before_its_weights(
    folder, tmp_path, monkeypatch
):
    snapshot, asked = tmp_path / ("c" * 40), []

    def download(repository, revision, allow_patterns, tqdm_class):
        asked.append((repository, revision, *allow_patterns))
        snapshot.mkdir(exist_ok=True)
        for file in [path for name in allow_patterns for path in folder.glob(name)]:
            (snapshot / file.name).write_bytes(file.read_bytes())
        return str(snapshot)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    assert load("owner/name@v2").name == f"owner/name@{snapshot.name}"
    assert asked[0][:2] == ("owner/name", "v2")
    assert asked[1:] == [("owner/name", snapshot.name, "config.json", "model.safetensors")]
    (folder / "config.json").write_text('{"model_type": "gpt2"}')
    (snapshot / "model.safetensors").unlink()
    assert "gpt2" in refused("owner/name") and not (snapshot / "model.safetensors").exists()


@pytest.mark.parametrize("listed", [True, False])
def test_a_cached_model_that_lacks_optional_files_loads_offline_and_in_silence(
    seeded, second, tmp_path, monkeypatch, caplog, listed
):
    """Newer clients keep a list of a commit's files in the cache, and older ones do not."""
    cached, commit = tmp_path / "models--owner--name", "c" * 40
    shutil.copytree(seeded, cached / "snapshots" / commit)
    assert not (seeded / "special_tokens_map.json").exists()
    files = {file.name: {"size": 1, "blob_id": commit} for file in seeded.iterdir()}
    tree = {f"trees/{commit}.json": json.dumps({"format_version": 1, "files": files})}
    for name, text in ({"refs/main": commit} | (tree if listed else {})).items():
        (cached / name).parent.mkdir()
        (cached / name).write_text(text)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    model = sb.Model("owner/name", device="cpu", numerics=2)
    assert (model.name, model.files) == (f"owner/name@{commit}", second.files)
    assert not caplog.text


def test_what_is_neither_a_folder_nor_a_name_is_refused(folder):
    for wrong in ("no such model", folder / "config.json", folder / "missing"):
        assert "not a folder" in refused(wrong)
    assert "no config.json" in refused(folder.parent)


def test_the_missing_extra_is_named(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    assert "`model` extra" in refused(folder)
