"""The verdict on a bundle, with its replay and its report."""

from dataclasses import replace
from pathlib import Path

from samebits.atomic import write_output
from samebits.errors import InputError, SamebitsError
from samebits.evidence.render.display import verification_lines
from samebits.evidence.render.summary import summary_document
from samebits.evidence.verify.replayed import with_failed_replay, with_models, with_replay
from samebits.evidence.verify.verification import Verification, verify_bundle
from samebits.terminal import progress
from samebits.verdicts.request import Request
from samebits.verdicts.verdict import Verdict


def judge(path: Path, request: Request) -> Verdict:
    policy, report = request.policy(), request.report
    request.check_report([path, Path(request.model) if request.model else None])
    for own in (key for key in request.key if Path(key).resolve().is_relative_to(path.resolve())):
        progress(f"warning: {own} came with the bundle, so it does not show who signed it")
    verification = verify_bundle(path, policy)
    if request.replay:
        verification = _replayed(verification, request, path)
    if report:
        from samebits.evidence.render.report.page import render_report

        write_output(report, render_report(verification).encode())
        progress(f"wrote {report}")
    return Verdict(
        kind="bundle",
        exit_code=verification.exit_code,
        headline=verification.headline,
        causes=verification.causes,
        signer=verification.signer,
        time=verification.time,
        replayed=bool(verification.replayed),
        notes=verification.notes,
        text="\n".join(verification_lines(verification, grid=request.grid)),
        document=summary_document(verification),
    )


def _replayed(verification: Verification, request: Request, path: Path) -> Verification:
    from samebits.pipeline.replay import replay

    bundle, inputs, data = verification.bundle, request.inputs, {}
    models = {tuple(model.inference.files.items()) for model in bundle.models.values()}
    if request.model and len(models) != 1:
        cure = "; put their files in a folder, and name that with --inputs" * bool(models)
        raise InputError(f"--model does not apply to a bundle of {len(models)} models{cure}")
    if inputs and inputs.is_dir():
        note = f"Other data in {inputs} was not compared: --inputs only finds what is left out."
        if not bundle.manifest.withheld:
            note = f"No data in {inputs} was used or compared, since the bundle holds all its own."
        verification = replace(verification, notes=(*verification.notes, note))
    if models:
        from samebits.pipeline.models import import_models

        here = import_models(
            bundle, copy=request.model, inputs=inputs, folders=[Path(), path.parent]
        )
        verification = with_models(verification, here.confirmed, here.faults, here.unchecked)
        data = here.data
    try:
        records = replay(bundle, inputs=inputs, adapter=request.adapter, found_data=data)
    except SamebitsError as error:
        return with_failed_replay(verification, error)
    return with_replay(verification, records)
