"""What `samebits verify` does with a receipt."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from samebits.errors import SamebitsError
from samebits.evidence.causes import Rejected
from samebits.evidence.verification import counted
from samebits.model.files import is_hub_name
from samebits.model.receipt import Receipt, open_receipt, receipt_bytes
from samebits.terminal import printable, progress


@dataclass(frozen=True)
class _Replay:
    """`fault` says why the replay shows nothing. The texts are given only where it has none."""

    device: str | None = None
    source: str | None = None
    fault: str | None = None
    token: int | None = None
    prompt: str | None = None
    text: str | None = None


def verify_receipt(
    path: Path,
    trusted: Collection[str],
    *,
    replay: bool,
    model: str | None,
    device: str | None,
    as_json: bool,
) -> int:
    """Prints the verdict, and returns the exit code."""
    try:
        receipt = open_receipt(receipt_bytes(path), trusted)
    except Rejected as error:
        if as_json:
            cause = {"code": error.code, "message": error.message}
            print(json.dumps({"exitCode": error.exit_code, "causes": [cause]}, indent=2))
        raise Rejected(error.code, f"{path}: {error}") from error
    again = _replay(receipt, path, model, device or "auto") if replay else None
    code = 3 if again and again.fault else 0
    print(_document(receipt, again, code) if as_json else _summary(receipt, again))
    return code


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


def _summary(receipt: Receipt, replay: _Replay | None) -> str:
    count = len(receipt.tokens)
    if replay is None:
        verdict = "AUTHENTIC: the signature is good. The tokens were not re-run; --replay does that"
    elif replay.fault:
        verdict = f"NOT CONFIRMED: the signature is good, but {replay.fault}"
    else:
        tokens = f"all {count} tokens, and their" if count > 1 else "the token, and its"
        verdict = f"VERIFIED: {tokens} logits, are the same here, with {replay.source}"
    model, doubt = _source(receipt.model), ""
    if is_hub_name(receipt.model) and replay and replay.source != model:
        doubt = ", and not checked by this replay"
    weights = ", ".join(h for name, h in receipt.files.items() if name.endswith(".safetensors"))
    facts = {
        "signer": receipt.signer,
        "time": f"{receipt.time} (the signer's own claim)",
        "model": f"{model} (self-reported{doubt})",
        "weights": weights and f"SHA-256 {weights}",
        "made on": f"{receipt.device} (self-reported)",
        "replayed from": replay and replay.source,
        "replayed on": replay and replay.device,
        "settings": ", ".join(f"{k} {v}" for k, v in vars(receipt.sampling).items()),
        "tokens": f"{len(receipt.prompt_tokens)} in the prompt, {count} produced",
        "prompt": replay and replay.prompt,
        "text": replay and replay.text,
    }
    lines = [verdict, *(f"  {name:<14} {fact}" for name, fact in facts.items() if fact)]
    return "\n".join(map(printable, lines))


def _document(receipt: Receipt, replay: _Replay | None, code: int) -> str:
    document = {
        "exitCode": code,
        "causes": [{"code": "replay", "message": replay.fault}] if replay and replay.fault else [],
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
    return json.dumps(document, indent=2)
