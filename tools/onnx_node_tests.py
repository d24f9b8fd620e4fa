"""Runs ONNX's own node tests, and writes their table into docs/onnx-operators.md.

python -m tools.onnx_node_tests
"""

import hashlib
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests

from samebits.onnx import backend
from samebits.onnx.declaring import operators
from samebits.onnx.importing import Unsupported
from samebits.resources import ROOT

VERDICTS = "passed", "random", "refused", "disputed", "wrong"
PAGE = ROOT / "docs" / "onnx-operators.md"
_GENERATED = re.compile(r"(?s)(?<=<!-- From tools/onnx_node_tests.py -->\n).*(?=<!-- End -->)")

# float32, uint8, int8, int32, int64, bool and uint32.
_CORE_TYPES = {1, 2, 3, 6, 7, 9, 12}

# Tests whose own tolerance is out of reach, with the one that they are held to, and the reason.
DISPUTED = {
    "test_dft_inverse(_opset19)?": (
        1e-6,
        "**The stored answer is inexact.** The middle term of a real signal's transform has an "
        "imaginary part of exactly 0, which ours gives. The test stores 1.9e-7 there, and allows "
        "1e-7. ONNX Runtime gives about −7e-6, and misses too",
    ),
    "test_logsoftmax_small_log_probability_float32_.*_expanded.*": (
        1e-7,
        "**The stored answer is not the graph's.** It is `LogSoftmax`'s, −3e-8, but the graph "
        "takes `Log` of 1 + 3e-8, which is 1 in float32. Ours, ONNX Runtime and ONNX's own "
        "evaluator all give 0. `LogSoftmax` itself passes",
    ),
    "test_attention_4d_causal_fp16_expanded": (
        2**-11,
        "**The stored answer is the less exact.** It was rounded to float16 along the way, and "
        "[ours is not](#half-precision). Two of 192 results miss: ours are 0.46899 and 0.39844, "
        "the stored are 0.46948 and 0.39795, and float64 gives 0.46919 and 0.39830. ONNX Runtime "
        "and ONNX's own evaluator pass",
    ),
}


class Outcome(NamedTuple):
    """`detail` has what a refused case needs, or how a wrong one differs."""

    verdict: str
    digest: str = ""
    detail: Sequence[str] = ()


@cache
def cases() -> dict[str, Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return {case.name: case for case in load_model_tests(kind="node")}


def is_core(case: Any) -> bool:
    """Whether it is not a function written out, and has the default domain and the core types."""
    graph = case.model.graph
    types = {value.type.tensor_type.elem_type for value in (*graph.input, *graph.output)}
    domains = {node.domain for node in graph.node}
    return "expanded" not in case.name and types <= _CORE_TYPES and domains <= {"", "ai.onnx"}


def _arrays(values: Iterable[Any]) -> list[Any]:
    return [
        onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x)
        for x in values
    ]


def outcome(case: Any, device: str) -> Outcome:
    """By the test's own tolerance, as ONNX's runner applies it."""
    try:
        prepared = backend.prepare(case.model, device)
    except Unsupported as refusal:
        return Outcome("refused", detail=refusal.needs)
    digest, faults, verdict = hashlib.sha256(), [], "passed"
    wider = max(
        (by for name, (by, _) in DISPUTED.items() if re.fullmatch(name, case.name)), default=0
    )
    for inputs, outputs in case.data_sets:
        for ours, theirs in zip(prepared.run(_arrays(inputs)), _arrays(outputs), strict=True):
            digest.update(ours.tobytes())
            if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
                faults.append(f"{ours.dtype} {ours.shape}, not {theirs.dtype} {theirs.shape}")
            elif prepared.session.is_random:
                verdict = "random"
            elif not _is_close(ours, theirs, case.rtol, case.atol + wider):
                faults.append(f"{ours}, not {theirs}")
            elif not _is_close(ours, theirs, case.rtol, case.atol):
                verdict = "disputed"
    return Outcome("wrong" if faults else verdict, digest.hexdigest(), faults)


def _is_close(ours: Any, theirs: Any, rtol: float, atol: float) -> bool:
    if ours.dtype.kind in "biu":
        return bool(np.array_equal(ours, theirs))
    rtol = max(rtol, 2**-6) if ours.dtype.name == "bfloat16" else rtol
    return bool(np.allclose(ours.astype("f8"), theirs.astype("f8"), rtol, atol, True))


def table(outcomes: Mapping[str, Outcome]) -> str:
    core = {name: each for name, each in outcomes.items() if is_core(cases()[name])}
    others = {name: each for name, each in outcomes.items() if name not in core}
    lines = [f"| onnx {onnx.__version__} | Tests | Pass | Random | Refused | Disputed | Wrong |"]
    lines.append("| --- " * 7 + "|")
    for title, part in (("The core", core), ("The others", others)):
        counts = Counter(each.verdict for each in part.values())
        cells = [len(part), *(counts[v] for v in VERDICTS)]
        lines.append(f"| {title} | {' | '.join(map(str, cells))} |")

    tests: dict[str, list[Outcome]] = defaultdict(list)
    for name, each in core.items():
        for kind in {node.op_type for node in cases()[name].model.graph.node}:
            tests[kind].append(each)
    random = [f"`{name}`" for name, each in core.items() if each.verdict == "random"]
    lines += ["", f"The core's random tests are {', '.join(random)}.", ""]
    lines += ["| Disputed tests | Why | Held to within |", "| --- " * 3 + "|"]
    lines += [f"| `{name}` | {why} | {by:.1g} |" for name, (by, why) in DISPUTED.items()] + [""]
    lines += ["| Operator | Supported | Core tests that pass | The rest |", "| --- " * 4 + "|"]
    for kind in sorted({s.name for s in onnx.defs.get_all_schemas() if not s.domain}):
        passed = sum(each.verdict == "passed" for each in tests[kind])
        rest = {f"need {need}" for each in tests[kind] if not each.digest for need in each.detail}
        rest |= {f"are {each.verdict}" for each in tests[kind] if each.verdict != "passed"}
        rest -= {"are refused"}
        share = f"{passed} of {len(tests[kind])}" if tests[kind] else "It has none"
        supported = "Yes" if kind in operators() else "**No**"
        lines.append(f"| {kind} | {supported} | {share} | {'; '.join(sorted(rest))} |")
    return "\n".join([*lines, ""])


def page(outcomes: Mapping[str, Outcome]) -> str:
    return _GENERATED.sub(lambda _: table(outcomes), PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    text = page({name: outcome(case, "cpu") for name, case in cases().items()})
    PAGE.write_text(text, encoding="utf-8")
