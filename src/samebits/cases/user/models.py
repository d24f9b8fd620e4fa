"""A case that is an ONNX model: one run of it on the CPU gives both its plan and its answer."""

import mmap
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from samebits.cases.case import Model
from samebits.cases.user.data import MAX_BUFFER_BYTES
from samebits.cases.user.document import Node
from samebits.errors import InputError, SamebitsError, explained
from samebits.evidence.format.inference import HUB
from samebits.evidence.format.models import ModelCase, Weight
from samebits.graph.evaluation import Evaluator
from samebits.graph.nodes import Graph
from samebits.kernels.planning import padded, plan_of
from samebits.onnx import InferenceSession
from samebits.onnx.files import ModelFiles, is_hub_file
from samebits.onnx.fixing import Fixed, fixed
from samebits.onnx.npz import read_inputs
from samebits.onnx.receipts import inference_of
from samebits.plan import Contract, Plan, Result, sha256_hex, written_words
from samebits.runtime.host import CPU
from samebits.terminal import printable, progress

_LONGEST_NAME = 200


def planned(
    case: Node, fields: Mapping[str, Node], contract: Contract
) -> tuple[Plan, tuple[bytes, ...], Model]:
    """With the bytes that each of the plan's outputs must hold."""
    written = fields["model"].text("`model`")
    path = written if is_hub_file(written) else fields["model"].path("`model`")
    inputs = fields["inputs"].path("`inputs`") if "inputs" in fields else None
    seed = fields["seed"].integer("`seed`", 0, 2**64 - 1) if "seed" in fields else 0
    try:
        session = InferenceSession(path, device=CPU, seed=seed)
        feed = read_inputs(inputs, [x.name for x in session.get_inputs()]) if inputs else {}
        run = fixed(session, feed)
        plan = _plan(run, contract)
        inference = inference_of(session, feed, run.outputs)
        weights = tuple(_located(plan, run, session))
    except SamebitsError as error:
        raise case.fault(str(error)) from error
    if inference.source != HUB:  # As the suite names it, and not where it is on this machine.
        inference = replace(inference, model=printable(written.replace("\\", "/")))
    if lost := sum(weight.file is None for weight in weights):
        progress(f"warning: {case}: a browser cannot replay it, as {lost} weights are not raw data")
    private = {sha256_hex(padded(x.values.tobytes())) for x in run.sources if not x.is_weight}
    private |= {x.sha256 for x in inference.inputs if x.size}
    model = Model(
        ModelCase(inference, weights),
        frozenset(private),
        run.depends_on_values,
        partial(_evaluate, run),
    )
    return plan, run.result.outputs, model


def _plan(run: Fixed, contract: Contract) -> Plan:
    if not run.made:
        raise InputError("all its outputs are empty, so a run would prove nothing")
    inputs = [(_name(source.name), source.values.tobytes()) for source in run.sources]
    names = list(map(_name, run.made))
    if len(set(names)) < len(names):
        names = [f"{at} {name}" for at, name in enumerate(names)]
    plan = plan_of(run.graph, "soft" if contract == "integer" else "auto", inputs, names)
    if (size := sum(buffer.size for buffer in plan.buffers)) > MAX_BUFFER_BYTES:
        raise InputError(
            f"its plan takes {size:,} bytes, and a case may take {MAX_BUFFER_BYTES:,}; give it "
            "smaller inputs, or make a receipt with `samebits infer`"
        )
    return plan


def _name(name: str) -> str:
    return printable(name)[:_LONGEST_NAME] or "unnamed"


def _evaluate(run: Fixed, evaluator: Callable[[Graph], Evaluator]) -> Result:
    made = evaluator(run.graph)([source.values for source in run.sources])
    outputs = Result.of(x.tobytes() for x in made).outputs
    return Result(outputs, sum(map(written_words, outputs)))


def _located(plan: Plan, run: Fixed, session: InferenceSession) -> Iterator[Weight]:
    """Where each weight that the plan reads lies in the model's files, for a browser to find."""
    main = session._path
    assert main
    read = {buffer.sha256 for buffer in plan.buffers}
    with explained(), ExitStack() as stack:
        mapped = {}
        for name, sha256 in session.files.items():
            path = main if name == ModelFiles.main else main.parent / name.removeprefix("data/")
            if path.stat().st_size:
                file = stack.enter_context(path.open("rb"))
                view = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                mapped[sha256] = stack.enter_context(view)
        for data in (source.values.tobytes() for source in run.sources if source.is_weight):
            if (sha256 := sha256_hex(padded(data))) in read:
                read.remove(sha256)
                places = ((file, view.find(data, 0)) for file, view in mapped.items())
                yield Weight(sha256, len(data), *next((p for p in places if p[1] >= 0), ()))
