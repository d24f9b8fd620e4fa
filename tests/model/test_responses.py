"""Receipts of version 2, and the flags of `samebits generate` that came with them."""

import json
import subprocess
import sys
from dataclasses import replace

import huggingface_hub
import pytest

import samebits as sb
from samebits import hub
from samebits.evidence.signing.envelope import Envelope, Statement
from samebits.evidence.signing.keys import signing_key
from samebits.model.receipt import TYPES
from tests.model.test_receipts import key, receipt, replay, statement_of  # noqa: F401

# ruff: noqa: F811


@pytest.fixture(scope="module")
def made(second):
    settings = {"temperature": 1.5, "seed": 11, "stop": "zz", "logit_bias": {9: 1, 7: 2}}
    return second.generate("Hello", max_tokens=6, n=2, logprobs=2, **settings)


def with_choice(made, **changes):
    return replace(made, choices=(made.choices[0], replace(made.choices[1], **changes)))


def with_request(made, **changes):
    return replace(made, request=replace(made.request, **changes))


def test_a_receipt_holds_the_whole_response_and_replays(cli, receipt, key, made, tmp_path):
    read = sb.read_receipt(receipt, key=key)
    assert (read.request, read.choices, read.files) == (made.request, made.choices, made.files)
    code, out, _ = cli("verify", receipt, "--key", key)
    assert code == 0 and out.startswith("AUTHENTIC") and "text" not in out.split("settings")[1]
    page = tmp_path / "page.html"
    code, out, _ = cli("verify", receipt, "--key", key, "--replay", "--report", page)
    assert code == 0 and out.startswith("VERIFIED: all 12 tokens") and "  text 1 " in out
    assert "gave these answers" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"id": 7}, "these settings give"),
        ({"id": 331}, "not 331"),
        ({"state_sha256": "0" * 64}, "state hashes to"),
        ({"logprob": -1.0}, "log-probability is"),
        ({"top": ()}, "alternatives"),
    ],
)
def test_a_changed_token_is_named(replay, made, change, said):
    tokens = list(made.choices[1].tokens)
    tokens[3] = tokens[3]._replace(**change)
    code, result = replay(with_choice(made, tokens=tuple(tokens)))
    found = result["replay"]
    assert (code, found["firstDifferentChoice"], found["firstDifferentToken"]) == (3, 1, 3)
    assert said in result["causes"][0]["message"] and found["text"] is None


def test_each_other_part_of_a_response_is_bound(second, made):
    tokens, messages = made.choices[1].tokens, made.request.messages
    plain = tuple(token._replace(logprob=None, top=()) for token in tokens)
    for claim, said in (
        (with_choice(made, text="Yes"), "the text of choice 1"),
        (with_choice(made, stop="end_token"), "the reason for stopping"),
        (with_choice(made, tokens=tokens[:4]), "token 4 of choice 1 differs: it is missing"),
        (with_choice(made, tokens=tokens * 2), "token 6 of choice 1 differs: the text stops"),
        (with_choice(made, tokens=plain), "log-probability"),
        (replace(made, choices=made.choices[::-1]), "token 0 of choice 0"),
        (with_request(made, messages=messages.replace("Hello", "Bye")), "the prompt"),
        (with_request(made, messages=None, text="Hello"), "the prompt"),
        (with_request(made, messages=None, prompt_tokens=(5,)), "token 0"),
        (with_request(made, settings=replace(made.sampling, seed=12)), "token 0"),
        (with_request(made, settings=replace(made.sampling, stop=made.text[0])), "stops before"),
        (replace(made, files={**made.files, "config.json": "0" * 64}), "config.json hashes"),
    ):
        assert said in str(second.replay(claim))


def test_a_claim_replays_only_in_its_own_numerics(cpu, second, made):
    for model, claim in ((cpu, made), (second, cpu.generate("Hello", max_tokens=1))):
        with pytest.raises(sb.SamebitsError, match="made with numerics"):
            model.replay(claim)


@pytest.mark.parametrize(
    "change",
    [
        lambda claim: claim["choices"].pop(),
        lambda claim: claim["choices"][0]["statesSha256"].pop(),
        lambda claim: claim["choices"][0]["topTokens"][0].pop(),
        lambda claim: claim["choices"][0].pop("logprobs"),
        lambda claim: claim["settings"]["logitBias"].append({"token": 9, "bias": 3}),
        lambda claim: claim.update(promptText="Hello"),
        lambda claim: claim.update(messages='"Hello"'),
        lambda claim: claim.update(messages='[{"role": "a", "content": "b", "content": "c"}]'),
        lambda claim: claim.update(receiptVersion=1),
    ],
)
def test_a_signed_but_malformed_receipt_is_refused(cli, receipt, key, made, change):
    change(claim := statement_of(receipt)["predicate"])
    envelope = Envelope.sign(Statement(made.files, TYPES[2], claim), signing_key(None))
    receipt.write_bytes(envelope.to_bytes())
    code, out, err = cli("verify", receipt, "--key", key)
    assert code == 1 and out == "" and receipt.name in err


def test_a_signature_is_checked_without_numpy(receipt, key):
    code = "import sys, samebits; assert samebits.verify(sys.argv[1], key=sys.argv[2]); "
    code += "assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, receipt, key], check=True)


@pytest.mark.parametrize("numerics", [1, 2])
def test_the_command_takes_a_system_turn_and_prints_json(cli, seeded, cpu, second, numerics):
    flags = ("--system", "Be brief", "--json", "--max-tokens", 4, "--numerics", numerics)
    code, out, _ = cli("generate", seeded, "Hi", "--device", "cpu", *flags)
    messages = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hi"}]
    wanted, printed = (cpu, second)[numerics - 1].generate(messages, max_tokens=4), json.loads(out)
    assert (code, printed["numerics"], printed["text"]) == (0, numerics, wanted.text)
    assert printed["promptTokens"] == list(wanted.prompt_tokens)


def test_the_command_stops_at_a_text_only_in_numerics_2(cli, seeded, second):
    whole = second.generate("Hi", temperature=1, max_tokens=9).text
    command = (
        "generate",
        seeded,
        "Hi",
        "--device",
        "cpu",
        "--temperature",
        1,
        "--stop",
        whole[3:6],
    )
    code, out, err = cli(*command, "--stop", "other", "--numerics", 2)
    assert (code, out) == (0, f"{whole[:3]}\n") and "--stop" in err
    for more, said in (((), "--numerics 2"), (("--numerics", 2, "--raw", "--system", ""), "--raw")):
        code, _, err = cli(*command, *more)
        assert code == 2 and said in err


@pytest.mark.parametrize("fetched", [0, 1000])
def test_bars_show_only_when_bytes_are_downloaded(monkeypatch, capsys, fetched):
    def download(*_, tqdm_class, **__):
        with tqdm_class(total=fetched, unit="B", mininterval=0) as bar:
            bar.update(fetched)
            bar.set_description("done")
        return next(iter(tqdm_class(["folder"], desc="Fetching")))

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    hub.download("owner/name", None, ["config.json"], "model")
    assert bool(capsys.readouterr().err.strip()) == bool(fetched)
