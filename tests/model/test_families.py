"""Each family of `numerics` 2 is held to transformers' logits."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers

import samebits as sb
from benchmarks.seeded_model import prompt_of

SIZES = {"vocab_size": 331, "hidden_size": 48, "intermediate_size": 70, "num_hidden_layers": 3}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 256}
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
LLAMA3 |= {"original_max_position_embeddings": 64}
YARN = {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}
GEMMA = SIZES | {"head_dim": 16, "sliding_window": 20, "query_pre_attn_scalar": 24}
GPT2 = {"vocab_size": 331, "n_embd": 48, "n_layer": 2, "n_head": 4, "n_positions": 128}
PICTURES = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "image_size": 28}
PICTURES |= {"num_attention_heads": 1, "patch_size": 14}

# As transformers 4 wrote them.
CONFIGS = {
    "llama": SIZES | {"attention_bias": True, "mlp_bias": True, "hidden_act": "gelu"},
    "llama 3.1": SIZES | {"rope_theta": 500.0, "rope_scaling": LLAMA3, "tie_word_embeddings": True},
    "mistral": SIZES | {"sliding_window": 20, "head_dim": 8},
    "mistral unwindowed": SIZES | {"sliding_window": None},
    "qwen2": SIZES | {"sliding_window": 20, "max_window_layers": 1, "rope_scaling": YARN},
    "qwen2 windowed": SIZES
    | {"sliding_window": 20, "max_window_layers": 1, "use_sliding_window": True},
    "qwen3": SIZES | {"head_dim": 20, "rope_theta": 1e6},
    "gemma3_text": GEMMA | {"sliding_window_pattern": 2, "rope_local_base_freq": 100.0},
    "gemma3_text scaled": GEMMA
    | {"sliding_window_pattern": 3, "final_logit_softcapping": 3.0}
    | {"rope_scaling": {"rope_type": "linear", "factor": 8.0}},
    "gemma3": {"text_config": GEMMA, "vision_config": PICTURES, "mm_tokens_per_image": 4},
    "gpt2": GPT2,
    "gpt2 scaled": GPT2 | {"scale_attn_by_inverse_layer_idx": True, "n_inner": 50},
}


def peers_logits(folder, tokens):
    peer = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.inference_mode():
        return peer(torch.tensor([tokens])).logits[0].numpy()


@pytest.fixture
def written(seeded, tmp_path):
    """transformers writes a model with seeded weights, none of which is left as 0 or 1."""

    def written(name, dtype=torch.bfloat16):
        config = json.dumps(CONFIGS[name] | {"model_type": name.split()[0]})
        (tmp_path / "config.json").write_text(config)
        torch.manual_seed(0)
        model = transformers.AutoModelForCausalLM.from_config(
            transformers.AutoConfig.from_pretrained(tmp_path)
        )
        for weight in model.parameters():
            weight.data.normal_(*((0.5, 0.3) if weight.ndim == 1 else (0, 0.15)))
        model.to(dtype).save_pretrained(tmp_path)
        shutil.copy(seeded / "tokenizer.json", tmp_path)
        return tmp_path, config

    return written


@pytest.mark.parametrize("name", CONFIGS)
def test_seeded_weights_give_transformers_logits(written, name):
    (folder, older), tokens = written(name), prompt_of(90, 331)
    model = sb.Model(folder, device="cpu", numerics=2)
    logits = model.logits(tokens)
    assert logits.std() > 0.3 and np.abs(logits - peers_logits(folder, tokens)).max() < 3e-5
    (folder / "config.json").write_text(older)
    assert sb.Model(folder, device="cpu", numerics=2).logits(tokens).tobytes() == logits.tobytes()
    made = model.generate(tokens[:60], max_tokens=8, temperature=1, logprobs=0)
    assert model.replay(made) is None


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("qwen3", torch.float32), ("gemma3_text", torch.bfloat16), ("gpt2", torch.float16)],
)
def test_the_cpu_gives_the_references_bits(written, name, dtype):
    folder, tokens = written(name, dtype)[0], prompt_of(30, 331)
    models = [sb.Model(folder, device=device) for device in ("cpu", "reference")]
    assert models[0].numerics == 2
    assert models[0].logits(tokens).tobytes() == models[1].logits(tokens).tobytes()
    assert np.abs(models[0].logits(tokens) - peers_logits(folder, tokens)).max() < 3e-5


@pytest.mark.long
@pytest.mark.parametrize("name", ["qwen3", "gemma3_text", "gpt2"])
def test_an_adapter_gives_the_cpus_bits(written, name):
    folder, settings = written(name)[0], {"max_tokens": 4, "logprobs": 1}
    made = [
        sb.Model(folder, device=device).generate(prompt_of(30, 331), **settings).choices
        for device in ("cpu", "lavapipe")
    ]
    assert made[0] == made[1]


@pytest.mark.long
@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"])
def test_real_weights_give_transformers_logits(name):
    model = sb.Model(name, device="cpu", numerics=2)
    tokens = model.encode("The sky is blue because air scatters short waves the most. " * 9)
    ours, theirs = model.logits(tokens), peers_logits(name, tokens)
    assert np.abs(ours - theirs).max() < 1e-4 * np.abs(theirs).max()
    assert (ours.argmax(1) == theirs.argmax(1)).all()


TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{% if m.role == 'assistant' %}{% generation %}"
    "{{ m.content }}{% endgeneration %}{% else %}{% for part in m.content %}[{{ part.text }}]"
    "{% endfor %}{% endif %}{{ eos_token }}{% endfor %}"
)


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"bos_token": "<|pad|>"},
        {"bos_token": "<|pad|>", "added_tokens_decoder": {"331": {"content": "[a]"}}},
    ],
)
def test_the_tokenizers_files_are_read_as_transformers_reads_them(folder, edit, config):
    (folder / "tokenizer_config.json").write_text(json.dumps(config | {"eos_token": "ab"}))
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    edit("special_tokens_map.json", bos_token={"content": "<|turn|>"})
    parts = [{"type": "text", "text": text} for text in "ab"]
    messages = [{"role": "user", "content": parts}, {"role": "assistant", "content": "ca"}]
    peer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    wanted = peer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
    assert sb.Model(folder, device="cpu", numerics=2).encode(messages) == wanted
