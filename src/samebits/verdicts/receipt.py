"""The verdict on a language model's receipt, with its replay."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from samebits.errors import SamebitsError
from samebits.evidence.format.causes import Cause, Rejected
from samebits.evidence.verify.verification import counted
from samebits.hub import is_hub_name
from samebits.model.receipt import Receipt, open_receipt, receipt_bytes
from samebits.terminal import printable, progress
from samebits.verdicts.request import Request
from samebits.verdicts.verdict import Verdict


@dataclass(frozen=True)
class _Replay:
    """`fault` says why the replay shows nothing. The texts are given only where it has none."""

    device: str | None = None
    source: str | None = None
    fault: str | None = None
    token: int | None = None
    prompt: str | None = None
    text: str | None = None


def judge(path: Path, request: Request) -> Verdict:
    policy = request.policy()
    try:
        receipt = open_receipt(receipt_bytes(path), policy.keys)
    except Rejected as error:
        raise Rejected(error.code, f"{path}: {error}") from error
    replay = None
    if request.replay:
        replay = _replay(receipt, path, request.model, request.adapter or "auto")
    causes = (Cause("replay", replay.fault),) if replay and replay.fault else ()
    code, headline = 3 if causes else 0, _headline(receipt, replay)
    facts = _facts(receipt, replay, policy.key_names.get(receipt.signer))
    return Verdict(
        kind="receipt",
        exit_code=code,
        headline=headline,
        causes=causes,
        signer=receipt.signer,
        time=receipt.time,
        replayed=bool(replay and replay.device),
        text="\n".join(map(printable, [headline, *facts])),
        document={"exitCode": code, "causes": list(map(asdict, causes))} | _claim(receipt, replay),
    )


def _find(receipt: Receipt, path: Path) -> str | Path:
    """A folder that the receipt names is looked for from here, and then from beside the receipt."""
    if is_hub_name(receipt.model):
        return receipt.model
    here, beside = Path(receipt.model), path.parent / receipt.model
    return beside if beside.is_dir() and not here.is_dir() else here


def _source(name: str) -> str:
    return f"{name} on Hugging Face" if is_hub_name(name) else f"the folder {name}"


def _replay(receipt: Receipt, path: Path, copy: str | None, device: str) -> _Replay:
    from samebits.model.api import Model

    try:
        name = copy or _find(receipt, path)
        progress(f"replaying {counted(len(receipt.tokens), 'token')} of {name}")
        model = Model(name, device=device)
        difference = model.replay(receipt)
    except (SamebitsError, OSError) as error:
        cure = "--model names another copy of the model, and --device another device"
        return _Replay(fault=f"it cannot be replayed: {error} ({cure})")
    source = _source(model.name)
    if difference:
        return _Replay(model.device, source, str(difference), difference.token)
    prompt, text = model.decode(receipt.prompt_tokens), model.decode(receipt.tokens)
    return _Replay(model.device, source, prompt=prompt, text=text)


def _headline(receipt: Receipt, replay: _Replay | None) -> str:
    if replay is None:
        return "AUTHENTIC: the signature is good. The tokens were not re-run; --replay does that"
    if replay.fault:
        return f"NOT CONFIRMED: the signature is good, but {replay.fault}"
    count = len(receipt.tokens)
    tokens = f"all {count} tokens, and their" if count > 1 else "the token, and its"
    return f"VERIFIED: {tokens} logits, are the same here, with {replay.source}"


def _facts(receipt: Receipt, replay: _Replay | None, key_name: str | None) -> list[str]:
    model, doubt = _source(receipt.model), ""
    if is_hub_name(receipt.model) and replay and replay.source != model:
        doubt = ", and not checked by this replay"
    weights = ", ".join(h for name, h in receipt.files.items() if name.endswith(".safetensors"))
    facts = {
        "signer": receipt.signer,
        "key": key_name,
        "time": f"{receipt.time} (the signer's own claim)",
        "model": f"{model} (self-reported{doubt})",
        "weights": weights and f"SHA-256 {weights}",
        "made on": f"{receipt.device} (self-reported)",
        "replayed from": replay and replay.source,
        "replayed on": replay and replay.device,
        "settings": ", ".join(f"{k} {v}" for k, v in vars(receipt.sampling).items()),
        "tokens": f"{len(receipt.prompt_tokens)} in the prompt, {len(receipt.tokens)} produced",
        "prompt": replay and replay.prompt,
        "text": replay and replay.text,
    }
    return [f"  {name:<14} {fact}" for name, fact in facts.items() if fact]


def _claim(receipt: Receipt, replay: _Replay | None) -> dict[str, Any]:
    return {
        "signer": receipt.signer,
        "time": receipt.time,
        "model": receipt.model,
        "files": receipt.files,
        "device": receipt.device,
        "promptTokens": receipt.prompt_tokens,
        "tokens": receipt.tokens,
        "replay": replay
        and {
            "device": replay.device,
            "source": replay.source,
            "firstDifferentToken": replay.token,
            "prompt": replay.prompt,
            "text": replay.text,
        },
    }
