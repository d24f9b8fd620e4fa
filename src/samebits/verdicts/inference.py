"""The verdict on an ONNX model's receipt, with its replay and its report."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from samebits.evidence.format.causes import about
from samebits.evidence.format.claims import INFERENCE_TYPE
from samebits.evidence.format.inference import HUB, Inference
from samebits.evidence.render.claims import Fact, Table, inference_facts, tensor_table
from samebits.evidence.signing.receipts import Signed, open_claim, receipt_bytes
from samebits.evidence.verify.rules import some
from samebits.verdicts.reports import write_report
from samebits.verdicts.request import Request
from samebits.verdicts.verdict import Verdict

if TYPE_CHECKING:
    from samebits.onnx.replaying import Replay


def judge(path: Path, request: Request) -> Verdict:
    policy = request.policy()
    copy = Path(request.model) if request.model else None
    request.check_report([path, request.inputs, request.outputs, copy])
    with about(path):
        signed = open_claim(receipt_bytes(path), policy.keys, [INFERENCE_TYPE])
        claim = Inference.from_document(signed.statement.predicate, signed.statement.subjects)
    replay = _replay(claim, path, request) if request.replay else None
    headline, notes = _headline(replay), _notes(claim, replay)
    verdict = Verdict.of_claim(
        "inference",
        signed,
        headline,
        _facts(signed, claim, replay, policy.key_names.get(signed.signer)),
        {"headline": headline, "notes": list(notes)} | _document(signed, claim, replay),
        fault=replay.fault if replay else None,
        replayed=bool(replay and replay.device),
        notes=notes,
    )
    write_report(request, verdict, signed, *_found(claim, replay))
    return verdict


def _replay(claim: Inference, path: Path, request: Request) -> "Replay":
    from samebits.onnx.replaying import replay_receipt

    return replay_receipt(
        claim,
        copy=request.model,
        folders=[Path(), path.parent],
        device=request.adapter or "auto",
        inputs=request.inputs,
        outputs=request.outputs,
    )


def _headline(replay: "Replay | None") -> str:
    if replay is None:
        return "AUTHENTIC: the signature is good. The model was not re-run; --replay does that"
    if not replay.confirmed:
        return f"NOT CONFIRMED: the signature is good, but {replay.fault}"
    count = len(replay.confirmed.outputs)
    outputs = {1: "the output", 2: "both outputs"}.get(count, f"all {count} outputs")
    return f"VERIFIED: these inputs give {outputs} here, bit for bit, with {replay.description}"


def _notes(claim: Inference, replay: "Replay | None") -> tuple[str, ...]:
    notes = []
    if replay and replay.confirmed and claim.source == HUB and replay.origin != claim.origin:
        notes.append(f"Nothing here shows that this copy is {claim.origin}.")
    if replay and replay.replaced:
        notes.append(
            "Its inputs replace weights, so it says nothing of the model as that is stored."
        )
    if not replay and (withheld := [x.name for x in claim.inputs if x.data is None]):
        notes.append(f"It withholds {some(withheld)}; a replay needs --inputs.")
    return tuple(notes)


def _facts(
    signed: Signed, claim: Inference, replay: "Replay | None", key_name: str | None
) -> list[tuple[str, str]]:
    confirmed = replay.confirmed if replay else None
    checked = confirmed and confirmed.origin == claim.origin
    facts = {
        "signer": signed.signer,
        "key": key_name,
        "time": f"{signed.time} (the signer's own claim)",
        "made on": f"{signed.statement.predicate['device']} (self-reported)",
        "replayed on": replay and replay.device,
        "model": claim.origin + ("" if checked else " (self-reported)"),
    }
    return [
        *((name, f) for name, f in facts.items() if f),
        *inference_facts(confirmed or claim),
        *(("compared", line) for line in _compared(replay)),
    ]


def _compared(replay: "Replay | None") -> list[str]:
    files = replay.compared if replay else ()
    return [f"{path} holds the receipt's {some(names)}" for path, names in files]


def _document(signed: Signed, claim: Inference, replay: "Replay | None") -> dict[str, Any]:
    return {
        "signer": signed.signer,
        "time": signed.time,
        "device": signed.statement.predicate["device"],
        "files": dict(claim.files),
        **claim.document(),
        "replay": replay
        and {
            "device": replay.device,
            "source": replay.origin,
            "firstDifferentOutput": replay.output,
            "replacedWeights": list(replay.replaced),
        },
    }


def _found(claim: Inference, replay: "Replay | None") -> tuple[list[Fact], list[Table]]:
    """What a report adds to the claim."""
    if not (replay and replay.device):
        return [Fact("Replay", "Not replayed", "the outputs are the signer's word")], []
    facts = [
        Fact("Replayed on", replay.device, "on the machine that made this page"),
        Fact("Replayed from", str(replay.origin), "imported afresh"),
        *(Fact("Compared", line, "bit for bit") for line in _compared(replay)),
    ]
    if not (here := replay.confirmed):
        return facts, []
    held = {x for x in (*claim.inputs, *claim.outputs) if x.data is not None}
    withheld = [x for x in (*here.inputs, *here.outputs) if x not in held]
    remark = "The receipt has only their hashes. These values, from the replay, have those hashes."
    return facts, [tensor_table("Withheld values", remark, withheld)] if withheld else []
