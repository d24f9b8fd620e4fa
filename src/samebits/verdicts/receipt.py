"""The verdict on a language model's receipt, with its replay."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from samebits.errors import SamebitsError
from samebits.evidence.format.causes import about
from samebits.evidence.render.claims import Fact
from samebits.evidence.verify.verification import counted
from samebits.hub import is_hub_name
from samebits.model.receipt import (
    Receipt,
    SignedResponse,
    document_of,
    numerics_of,
    opened,
    receipt_of,
)
from samebits.terminal import progress
from samebits.verdicts.reports import write_report
from samebits.verdicts.request import Request
from samebits.verdicts.verdict import Verdict

_Receipt = Receipt | SignedResponse


@dataclass(frozen=True)
class _Replay:
    """`fault` says why the replay shows nothing. The texts are given only where it has none."""

    device: str | None = None
    source: str | None = None
    fault: str | None = None
    token: int | None = None
    prompt: str | None = None
    text: str | None = None
    choice: int | None = None


def judge(path: Path, request: Request) -> Verdict:
    policy = request.policy()
    request.check_report([path, Path(request.model) if request.model else None])
    with about(path):
        receipt = receipt_of(signed := opened(path, policy.keys))
    replay = None
    if request.replay:
        replay = _replay(receipt, path, request.model, request.adapter or "auto")
    verdict = Verdict.of_claim(
        "receipt",
        signed,
        _headline(receipt, replay),
        _facts(receipt, replay, policy.key_names.get(receipt.signer)),
        _claim(receipt, replay),
        fault=replay.fault if replay else None,
        replayed=bool(replay and replay.device),
    )
    found = _found(receipt, replay).items()
    write_report(request, verdict, signed, [Fact(k.capitalize(), v) for k, v in found if v])
    return verdict


def _produced(receipt: _Receipt) -> int:
    if isinstance(receipt, Receipt):
        return len(receipt.tokens)
    return sum(len(choice.tokens) for choice in receipt.choices)


def _find(receipt: _Receipt, path: Path) -> str | Path:
    """A folder that the receipt names is looked for from here, and then from beside the receipt."""
    if is_hub_name(receipt.model):
        return receipt.model
    here, beside = Path(receipt.model), path.parent / receipt.model
    return beside if beside.is_dir() and not here.is_dir() else here


def _source(name: str) -> str:
    return f"{name} on Hugging Face" if is_hub_name(name) else f"the folder {name}"


def _replay(receipt: _Receipt, path: Path, copy: str | None, device: str) -> _Replay:
    from samebits.model.api import Model

    try:
        name = copy or _find(receipt, path)
        progress(f"replaying {counted(_produced(receipt), 'token')} of {name}")
        model = Model(name, device=device, numerics=numerics_of(receipt))
        difference = model.replay(receipt)
    except (SamebitsError, OSError) as error:
        cure = "--model names another copy of the model, and --device another device"
        return _Replay(fault=f"it cannot be replayed: {error} ({cure})")
    source = _source(model.name)
    if difference:
        return _Replay(
            model.device, source, str(difference), difference.token, choice=difference.choice
        )
    text = model.decode(receipt.tokens) if isinstance(receipt, Receipt) else receipt.text
    return _Replay(model.device, source, prompt=model.decode(receipt.prompt_tokens), text=text)


def _headline(receipt: _Receipt, replay: _Replay | None) -> str:
    if replay is None:
        return "AUTHENTIC: the signature is good. The tokens were not re-run; --replay does that"
    if replay.fault:
        return f"NOT CONFIRMED: the signature is good, but {replay.fault}"
    count = _produced(receipt)
    tokens = f"all {count} tokens, and their" if count > 1 else "the token, and its"
    rest = "logits" if isinstance(receipt, Receipt) else "text"
    if isinstance(receipt, SignedResponse) and receipt.sampling.logprobs is not None:
        rest += " and log-probabilities"
    return f"VERIFIED: {tokens} {rest}, are the same here, with {replay.source}"


def _found(receipt: _Receipt, replay: _Replay | None) -> dict[str, str | None]:
    """What a replay adds to the claim. A response's text is shown only once it is checked."""
    if not replay:
        return {}
    found = {"replayed from": replay.source, "replayed on": replay.device, "prompt": replay.prompt}
    if isinstance(receipt, Receipt) or replay.fault or not receipt.choices[1:]:
        return found | {"text": replay.text}
    return found | {f"text {at}": choice.text for at, choice in enumerate(receipt.choices)}


def _settings(receipt: _Receipt) -> str:
    """Of those that `numerics` 2 adds, only the ones that do something."""
    usual = vars(type(receipt.sampling)())
    always = ("max_tokens", "temperature", "top_k", "top_p", "seed")
    given = vars(receipt.sampling).items()
    return ", ".join(f"{k} {v}" for k, v in given if k in always or v != usual[k])


def _facts(
    receipt: _Receipt, replay: _Replay | None, key_name: str | None
) -> list[tuple[str, object]]:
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
        "numerics": numerics_of(receipt),
        "settings": _settings(receipt),
        "tokens": f"{len(receipt.prompt_tokens)} in the prompt, {_produced(receipt)} produced",
        **_found(receipt, replay),
    }
    return [(name, fact) for name, fact in facts.items() if fact]


def _claim(receipt: _Receipt, replay: _Replay | None) -> dict[str, Any]:
    return {
        "signer": receipt.signer,
        "time": receipt.time,
        "model": receipt.model,
        "files": receipt.files,
        "device": receipt.device,
        "numerics": numerics_of(receipt),
        **(document_of(receipt) if isinstance(receipt, SignedResponse) else {}),
        "promptTokens": receipt.prompt_tokens,
        "tokens": receipt.tokens,
        "replay": replay
        and {
            "device": replay.device,
            "source": replay.source,
            "firstDifferentToken": replay.token,
            "firstDifferentChoice": replay.choice,
            "prompt": replay.prompt,
            "text": replay.text,
        },
    }
