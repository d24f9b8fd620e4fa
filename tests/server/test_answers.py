"""What OpenAI's client gets back."""

import json
import math
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from openai.types import Completion
from openai.types.chat import ChatCompletion, ChatCompletionChunk

import samebits as sb

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")  # Text completions, to the client.

SAMPLED = {"seed": 7, "temperature": 1}
MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Héllo"}]


def chat(client, **given):
    asked = {"model": "org/tiny", "messages": MESSAGES, "max_tokens": 12, "seed": 8} | given
    return client.chat.completions.create(**asked)


def complete(client, **given):
    return client.completions.create(**{"model": "org/tiny", "prompt": "abc", "seed": 7} | given)


def texts(answer):
    return [choice.message.content for choice in answer.choices]


def test_it_lists_its_model(client):
    (card,) = client.models.list()
    assert (card.id, card.max_model_len) == ("org/tiny", 256)
    assert client.models.retrieve("org/tiny") == card
    with pytest.raises(openai.NotFoundError, match="only the model org/tiny"):
        chat(client, model="another")


def test_a_chat_is_what_the_model_generates(client, model):
    answer = chat(client, temperature=0.8, top_p=0.9, logprobs=True, top_logprobs=2)
    ChatCompletion.model_validate(answer.to_dict())
    wanted = model.generate(MESSAGES, max_tokens=12, seed=8, temperature=0.8, top_p=0.9)
    (choice,) = answer.choices
    assert (choice.message.content, choice.finish_reason) == (wanted.text, "length")
    counts = answer.usage.prompt_tokens, answer.usage.completion_tokens, answer.usage.total_tokens
    assert counts == (len(wanted.prompt_tokens), 12, len(wanted.prompt_tokens) + 12)
    logits = model.logits(wanted.prompt_tokens)[-1].astype(float)
    logprobs = logits - math.log(sum(map(math.exp, logits)))
    first = choice.logprobs.content[0]
    assert first.logprob == pytest.approx(logprobs[wanted.tokens[0]], abs=1e-5)
    assert [top.logprob for top in first.top_logprobs] == pytest.approx(sorted(logprobs)[:-3:-1])
    spelt = bytes(byte for token in choice.logprobs.content for byte in token.bytes)
    assert spelt.decode(errors="replace") == wanted.text


def test_a_stream_adds_up_to_the_whole_answer(client):
    asked = {"n": 3, "logprobs": True, "top_logprobs": 1}
    whole = chat(client, **asked)
    assert len(set(texts(whole))) == 3 and texts(chat(client)) == texts(whole)[:1]
    *chunks, last = chat(client, stream=True, stream_options={"include_usage": True}, **asked)
    assert not last.choices and last.usage.total_tokens == whole.usage.total_tokens
    for chunk in chunks:
        ChatCompletionChunk.model_validate(chunk.to_dict())
    for wanted in whole.choices:
        parts = [c for chunk in chunks for c in chunk.choices if c.index == wanted.index]
        assert parts[0].delta.role == "assistant"
        assert "".join(part.delta.content for part in parts) == wanted.message.content
        assert [part.finish_reason for part in parts[-2:]] == [None, wanted.finish_reason]
        tokens = [token for part in parts if part.logprobs for token in part.logprobs.content]
        assert tokens == wanted.logprobs.content


def test_text_completions_take_text_tokens_and_lists_of_them(client, model):
    one = complete(client, n=2, logprobs=2)
    Completion.model_validate(one.to_dict())
    assert one.usage.completion_tokens == 2 * 16
    assert one.choices[0].text == model.generate("abc", raw=True, max_tokens=16, **SAMPLED).text
    many = {"prompt": [[5, 6], model.encode("abc", raw=True)], "n": 2, "logprobs": 2}
    both = complete(client, **many).choices
    assert [(c.text, c.logprobs) for c in both[2:]] == [(c.text, c.logprobs) for c in one.choices]
    parts = [chunk.choices[0] for chunk in complete(client, stream=True, **many)]
    for wanted in both:
        own = [part for part in parts if part.index == wanted.index]
        assert "".join(part.text for part in own) == wanted.text
        offsets = [at for part in own if part.logprobs for at in part.logprobs.text_offset]
        assert offsets == wanted.logprobs.text_offset


def test_an_absent_seed_is_drawn_and_returned(client):
    first, second = chat(client, seed=None), chat(client, seed=None)
    assert first.seed != second.seed and texts(first) != texts(second)
    assert texts(chat(client, seed=first.seed)) == texts(first)


def test_each_setting_is_honoured(client, model):
    a, b = (str(*model.encode(letter, raw=True)) for letter in "ab")
    biased = {"logit_bias": {a: 100, b: 96}, "temperature": 0, "max_tokens": 40}
    assert texts(chat(client, **biased)) == ["a" * 40]
    (text,) = texts(chat(client, frequency_penalty=2, **biased))
    assert set(text) == {"a", "b"}
    stopped = chat(client, frequency_penalty=2, stop=["ab", "z"], **biased).choices[0]
    assert (stopped.message.content, stopped.finish_reason) == (text.split("ab")[0], "stop")
    ended = chat(client, logit_bias={"2": 100}).choices[0]
    assert (ended.message.content, ended.finish_reason) == ("", "stop")
    greedy = texts(chat(client, temperature=0))
    assert greedy != texts(chat(client))
    for narrow in ({"top_k": 1}, {"top_p": 1e-6}, {"min_p": 1}):
        assert texts(chat(client, extra_body=narrow)) == greedy
    for penalty in ({"presence_penalty": -2}, {"repetition_penalty": 0.2}):
        assert texts(chat(client, temperature=0, extra_body=penalty)) != greedy
    assert chat(client, max_tokens=None, max_completion_tokens=3).usage.completion_tokens == 3
    assert chat(client, max_tokens=None, logit_bias={a: 100}).usage.total_tokens == 256


def test_other_spellings_of_a_request_have_its_answer(client):
    parts = [{"type": "text", "text": "Hé"}, {"type": "text", "text": "llo"}]
    messages = [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": parts}]
    nothing = {"tools": [], "store": False, "response_format": {"type": "text"}, "user": "me"}
    answer = chat(client, messages=messages, **nothing)
    assert texts(answer) == texts(chat(client))
    assert chat(client, messages=[*MESSAGES, answer.choices[0].message, MESSAGES[1]]).choices


def test_one_request_has_one_answer_amid_others(start):
    client, engine = start(batch=8, cache_tokens=1024)

    def ask(at):
        if at % 2:
            return complete(client, prompt="xy" * at, seed=at, max_tokens=at, n=1 + at % 3)
        return chat(client, messages=MESSAGES * 3, logprobs=True, top_logprobs=3)

    alone = ask(0)
    with ThreadPoolExecutor(12) as threads:
        copies = list(threads.map(ask, range(40)))[::2]
    assert all(copy.choices == alone.choices for copy in copies)
    assert any(copy.usage.prompt_tokens_details.cached_tokens for copy in copies)
    assert engine.pages_in_use == 0


@pytest.mark.parametrize("stream", [False, True])
def test_a_receipt_replays(client, folder, tmp_path, stream):
    asked = {"n": 2, "logprobs": True, "stop": "a", "extra_body": {"receipt": True}}
    answer = list(chat(client, stream=True, **asked))[-1] if stream else chat(client, **asked)
    (tmp_path / "receipt.json").write_text(json.dumps(answer.receipt, indent=1))
    key = client.get("/key", cast_to=object)["fingerprint"]
    verdict = sb.verify(tmp_path / "receipt.json", key=key, replay=True, model=folder)
    assert verdict.exit_code == 0
    assert len(complete(client, prompt=["a", "b"], extra_body={"receipt": True}).receipts) == 2
    assert "receipt" not in chat(client).to_dict()
