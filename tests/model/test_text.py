"""Prompts and streamed text."""

import pytest

import samebits as sb
from samebits.model.files import ModelFiles
from samebits.model.text import Tokenizer

CHAT = [{"role": "system", "content": "<é>"}, {"role": "user", "content": "hi"}]


def test_text_is_a_users_turn_unless_it_is_raw(cpu):
    assert cpu.decode(cpu.encode("hi")) == "<|turn|>user: hi<|end|><|turn|>assistant: "
    assert cpu.encode("hi")[0] == 1 and cpu.encode("hi") == cpu.encode(CHAT[1:])
    assert cpu.decode(cpu.encode("hi", raw=True)) == "hi"
    assert cpu.generate(CHAT, max_tokens=1).prompt_tokens == tuple(cpu.encode(CHAT))


def test_a_model_with_no_template_continues_the_text(edit):
    model = sb.Model(edit("tokenizer_config.json", chat_template=None), device="cpu")
    assert model.decode(model.encode("hi")) == "hi"
    with pytest.raises(sb.SamebitsError, match="no chat template"):
        model.encode(CHAT)


def test_a_template_in_its_own_file_comes_first_and_is_hashed(folder):
    template = "{% for m in messages %}\r\n{{ m.content | tojson }}{% break %}{% endfor %}"
    (folder / "chat_template.jinja").write_bytes(template.encode("utf-8-sig"))
    model = sb.Model(folder, device="cpu")
    assert model.decode(model.encode(CHAT)) == '"<é>"' and "chat_template.jinja" in model.files


@pytest.mark.parametrize(
    ("template", "said"),
    [
        ("{{ raise_exception('roles must alternate') }}", "roles must alternate"),
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ strftime_now('%Y') }}", "strftime_now"),
        ("{% if %}", "--raw"),
    ],
)
def test_a_template_that_fails_says_why(edit, template, said):
    model = sb.Model(edit("tokenizer_config.json", chat_template=template), device="cpu")
    with pytest.raises(sb.SamebitsError, match=said):
        model.encode("hi")


def test_a_tokenizer_saved_with_truncation_keeps_the_whole_prompt(edit):
    cut = {"max_length": 2, "stride": 0, "strategy": "LongestFirst", "direction": "Right"}
    model = sb.Model(edit("tokenizer.json", truncation=cut), device="cpu")
    assert model.decode(model.encode("one two", raw=True)) == "one two"


def test_a_stream_never_splits_a_character(seeded):
    tokenizer = Tokenizer(ModelFiles.locate(seeded))
    tokens = tokenizer.encode("é 日🙂")
    assert len(tokens) == 10
    assert list(tokenizer.pieces([1], tokens)) == ["é", " ", "日", "🙂"]
    assert "".join(tokenizer.pieces([1], tokens[:-1])) == "é 日\ufffd"
    assert "".join(tokenizer.pieces(tokens[:4], tokens[4:])) == "🙂".rjust(3, "\ufffd")


@pytest.mark.parametrize(
    ("prompt", "said"),
    [
        ("", "no tokens"),
        ("x" * 256, "256 tokens, and this model takes at most 255"),
        ("x" * (2**24 + 1), "longer than"),
        ("\udcff", "not valid Unicode"),
        (b"hi", "not bytes"),
        ([5, 331], "331 is not a token"),
        ([-1], "-1 is not a token"),
        ([1.5], "1.5 is not a token"),
        (None, "not None"),
    ],
    ids=range(9),
)
def test_a_wrong_prompt_is_refused(cpu, prompt, said):
    with pytest.raises(sb.SamebitsError, match=said):
        cpu.generate(prompt, raw=True)


@pytest.mark.parametrize("tokens", [[331], [-1], "a", 5])
def test_only_the_models_tokens_are_decoded_or_scored(cpu, tokens):
    for call in (cpu.decode, cpu.logits):
        with pytest.raises(sb.SamebitsError, match=r"is not a token|a list of tokens is needed"):
            call(tokens)
