"""`samebits generate --receipt`, and `samebits verify` on what it writes."""

import base64
import io
import json
import shutil
from dataclasses import replace
from pathlib import Path

import huggingface_hub
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

import samebits as sb
from benchmarks.seeded_model import write_model
from samebits.evidence.signing.envelope import Envelope, Statement
from samebits.evidence.signing.keys import default_key_path, fingerprint, signing_key
from samebits.evidence.signing.receipts import LARGEST_RECEIPT
from samebits.model.receipt import TYPES
from samebits.resources import ROOT

STORED = Path(__file__).with_name("fixtures")
SETTINGS = ("--max-tokens", 6, "--temperature", 1.5, "--seed", 11)


@pytest.fixture(scope="module")
def made(cpu):
    return cpu.generate("Hello", max_tokens=6, temperature=1.5, seed=11)


@pytest.fixture
def key():
    signing_key(None)
    return default_key_path().with_suffix(".pub")


@pytest.fixture
def receipt(made, tmp_path):
    made.write_receipt(tmp_path / "reçu.json")
    return tmp_path / "reçu.json"


@pytest.fixture
def replay(cli, key, tmp_path):
    """Signs a claim, true or not, and gives the exit code and JSON of its replay."""

    def replay(claim, *more):
        claim.write_receipt(path := tmp_path / "claim.json")
        code, out, _ = cli("verify", path, "--key", key, "--replay", "--json", *more)
        assert json.loads(out)["exitCode"] == code
        return code, json.loads(out)

    return replay


def statement_of(receipt):
    return json.loads(base64.b64decode(json.loads(receipt.read_bytes())["payload"]))


def test_a_receipt_from_one_adapter_replays_on_another_and_on_the_cpu(cli, seeded, key, tmp_path):
    path = tmp_path / "receipt.json"
    arguments = ("--max-tokens", 3, "--temperature", 1, "--receipt", path)
    assert cli("generate", seeded, "Hi", "--raw", "--device", "lavapipe", *arguments)[0] == 0
    for device in ("OpenGL", "cpu"):
        code, out, _ = cli("verify", path, "--key", key, "--replay", "--device", device)
        facts = dict(line.strip().split("  ", 1) for line in out.splitlines()[1:])
        assert code == 0 and out.startswith("VERIFIED: all 3 tokens")
        assert "lavapipe" in facts["made on"] and device in facts["replayed on"]


def test_the_command_streams_the_apis_text_from_an_argument_or_stdin(
    cli, seeded, made, monkeypatch
):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("Hello".encode("utf-8-sig"))))
    for prompt in ("Hello", "-"):
        code, out, err = cli("generate", seeded, prompt, "--device", "cpu", *SETTINGS)
        assert (code, out) == (0, f"{made.text}\n") and "6 tokens" in err


def test_a_receipt_holds_the_whole_claim_and_is_not_called_verified_unreplayed(
    cli, receipt, key, made, cpu
):
    read = sb.read_receipt(receipt, key=key)
    for name in ("files", "prompt_tokens", "sampling", "tokens", "logits_sha256"):
        assert getattr(read, name) == getattr(made, name)
    assert {"config.json", "tokenizer.json", "model.safetensors"} < read.files.keys()
    assert cpu.replay(read) is None
    code, out, _ = cli("verify", receipt, "--key", read.signer)
    assert code == 0 and out.startswith("AUTHENTIC") and "not re-run" in out


@pytest.mark.parametrize("position", [0, 3, 5])
@pytest.mark.parametrize("token", [7, 331])
def test_a_changed_token_is_named(replay, made, position, token):
    tokens = (*made.tokens[:position], token, *made.tokens[position + 1 :])
    code, result = replay(replace(made, tokens=tokens))
    assert (code, result["replay"]["firstDifferentToken"]) == (3, position)
    assert f"give {made.tokens[position]}, not {token}" in result["causes"][0]["message"]
    assert result["replay"]["text"] is None


@pytest.mark.parametrize("change", [{"seed": 12}, {"temperature": 0}, {"top_k": 2}])
def test_a_changed_seed_or_setting_is_caught(replay, made, change):
    code, result = replay(replace(made, sampling=replace(made.sampling, **change)))
    assert (code, result["replay"]["firstDifferentToken"]) == (3, 0)


def test_a_changed_prompt_or_digest_is_caught(cpu, made):
    assert cpu.replay(replace(made, prompt_tokens=made.prompt_tokens[1:])).token == 0
    digests = (*made.logits_sha256[:4], "0" * 64, made.logits_sha256[5])
    assert str(cpu.replay(replace(made, logits_sha256=digests))).startswith("token 4 differs")


def test_a_text_that_is_cut_short_or_goes_on_too_long_is_caught(cpu, made):
    cut = replace(made, tokens=made.tokens[:4], logits_sha256=made.logits_sha256[:4])
    assert cpu.replay(cut).token == 4
    assert cpu.replay(replace(made, sampling=replace(made.sampling, max_tokens=2))).token == 2


def test_other_weights_are_caught_by_their_hash_and_by_their_logits(replay, made, tmp_path):
    other = write_model(tmp_path / "other", seed=1)
    code, result = replay(made, "--model", other)
    assert code == 3 and "model.safetensors hashes to" in result["causes"][0]["message"]
    cheat = sb.Model(other, device="cpu").generate("Hello", max_tokens=2)
    code, result = replay(replace(cheat, model=made.model, files=made.files))
    assert (code, result["replay"]["firstDifferentToken"]) == (3, 0)


def test_a_file_that_only_one_side_has_is_caught(replay, made, edit):
    code, result = replay(made, "--model", edit("generation_config.json"))
    assert code == 3 and "generation_config.json" in result["causes"][0]["message"]
    code, result = replay(replace(made, files={**made.files, "adapter.safetensors": "0" * 64}))
    assert code == 3 and "adapter.safetensors" in result["causes"][0]["message"]


def test_a_replay_that_cannot_run_is_never_a_pass(replay, made):
    for model, more in (("gone", ()), ("x" * 300, ()), (made.model, ("--device", "no such"))):
        code, result = replay(replace(made, model=model), *more)
        assert code == 3 and "cannot be replayed" in result["causes"][0]["message"]


def test_a_folder_cannot_pose_as_a_published_model(replay, made, seeded, tmp_path, monkeypatch):
    def download(*_, **__):
        raise ConnectionError("the hub was asked")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.chdir(tmp_path)
    for name in (pinned := f"owner/name@{'c' * 40}", "owner/name"):
        shutil.copytree(seeded, name)
        assert sb.Model(f"./{name}", device="cpu").name == f"./{name}"
    code, result = replay(replace(made, model=pinned))
    assert code == 3 and "the hub was asked" in result["causes"][0]["message"]
    for claimed, more in (("owner/name", ()), (pinned, ("--model", "owner/name"))):
        code, result = replay(replace(made, model=claimed), *more)
        assert code == 3 and "say ./owner/name" in result["causes"][0]["message"]
    code, result = replay(replace(made, model="./owner/name"))
    assert (code, result["replay"]["source"]) == (0, "the folder ./owner/name")
    monkeypatch.chdir("owner")
    code, result = replay(replace(made, model="owner/name"))
    assert code == 3 and "the hub was asked" in result["causes"][0]["message"]


def test_a_folder_cannot_pose_in_python_either(receipt, key, made, seeded, monkeypatch):
    monkeypatch.chdir(receipt.parent)
    shutil.copytree(seeded, "owner/name")
    read, model = sb.read_receipt(receipt, key=key), sb.Model("owner/name", device="cpu")
    with pytest.raises(sb.SamebitsError, match="name of a Hugging Face model"):
        model.replay(read)
    assert model.replay(made) is None
    assert sb.Model("./owner/name", device="cpu").replay(read) is None
    with pytest.raises(sb.SamebitsError, match="read_receipt"):
        model.replay(receipt)


def test_a_replay_from_a_copy_does_not_vouch_for_the_published_name(cli, key, cpu, seeded, receipt):
    one = cpu.generate("Hello", max_tokens=1)
    replace(one, model=f"owner/name@{'c' * 40}").write_receipt(receipt)
    code, out, err = cli("verify", receipt, "--key", key, "--replay", "--model", seeded)
    assert code == 0 and "not checked by this replay" in out and "1 token of" in err
    assert out.splitlines()[0].endswith(f"its logits, are the same here, with the folder {seeded}")


def test_an_edit_or_another_key_or_no_key_is_refused(cli, receipt, key):
    stranger = fingerprint(Ed25519PrivateKey.generate().public_key())
    for arguments, said in (((), "no key is trusted"), (("--key", stranger), "another key")):
        code, out, err = cli("verify", receipt, *arguments)
        assert (code, out) == (1, "") and said in err
    envelope = json.loads(receipt.read_bytes())
    payload = base64.b64decode(envelope["payload"]).replace(b'"seed":11', b'"seed":12')
    receipt.write_text(json.dumps(envelope | {"payload": base64.b64encode(payload).decode()}))
    code, out, _ = cli("verify", receipt, "--key", key, "--json")
    assert code == 1 and json.loads(out)["causes"][0]["code"] == "bad-signature"
    with pytest.raises(sb.SamebitsError, match="signature"):
        sb.read_receipt(receipt, key=key)


@pytest.mark.parametrize(
    "change",
    [{"tokens": [1]}, {"tokens": []}, {"receiptVersion": 2}, {"publicKey": "x"}, {"text": "hi"}],
)
def test_a_signed_but_malformed_receipt_is_refused(cli, receipt, key, made, change):
    statement = Statement(made.files, TYPES[1], statement_of(receipt)["predicate"] | change)
    receipt.write_bytes(Envelope.sign(statement, signing_key(None)).to_bytes())
    code, out, err = cli("verify", receipt, "--key", key)
    assert code != 0 and out == "" and receipt.name in err


def test_a_receipt_may_be_reformatted_but_not_cut_or_huge(cli, receipt, key):
    text = json.dumps(json.loads(receipt.read_bytes()), indent=2).replace("\n", "\r\n")
    for data, code in (
        (text.encode("utf-8-sig"), 0),
        (text.encode("utf-16"), 0),
        (f"\ufeff{text}".encode("utf-16-be"), 0),
        (text.encode()[:-9], 2),
        (text.encode().ljust(LARGEST_RECEIPT + 1), 1),
    ):
        receipt.write_bytes(data)
        assert cli("verify", receipt, "--key", key)[0] == code


def test_a_signers_text_stays_text(cli, key, made, tmp_path):
    replace(made, device="x\nVERIFIED\x1b[2J").write_receipt(tmp_path / "r.json")
    out = cli("verify", tmp_path / "r.json", "--key", key)[1]
    assert "\x1b" not in out and "\nVERIFIED" not in out


def test_what_would_lose_the_receipt_is_said_before_the_model_loads(cli, key, receipt):
    before = default_key_path().read_bytes()
    for arguments, said in (
        (("--receipt", default_key_path()), "is not a receipt"),
        (("--receipt", receipt / "r.json"), "cannot write"),
        (("--receipt", receipt, "--key", key), "not a private key"),
        (("--key", default_key_path()), "needs --receipt"),
        (("--top-p", 3), "top_p"),
    ):
        code, _, err = cli("generate", "no such model", "hi", *arguments)
        assert code == 2 and said in err
    assert default_key_path().read_bytes() == before


@pytest.mark.parametrize("path", sorted(STORED.glob("*.json")), ids=lambda path: path.stem)
def test_a_stored_receipt_still_replays(cli, seeded, path):
    key = path.with_suffix(".pub")
    code, out, _ = cli("verify", path, "--key", key, "--replay", "--model", seeded)
    assert code == 0 and out.startswith("VERIFIED")


@pytest.mark.parametrize("name", ["smollm2-lavapipe", "seeded-h100", "seeded-h100-v2"])
def test_the_examples_are_authentic(cli, name):
    path = ROOT / "examples/receipts" / f"{name}.json"
    code, out, _ = cli("verify", path, "--key", path.with_suffix(".pub"))
    assert code == 0 and out.startswith("AUTHENTIC")
