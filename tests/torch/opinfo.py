"""Holds the device to torch's CPU on torch's own OpInfo samples: values, and then gradients.

As a script it prints what became of each operator: `python -m tests.torch.opinfo [NAME...]`.
"""

import sys
import warnings
from collections import Counter
from typing import NamedTuple

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

import samebits.torch as sbt
from samebits.torch.storage import TYPES

OPERATORS = {info.full_name: info for info in op_db if "jiterator" not in info.name}

# Their values are drawn, or left undefined, so only shapes and types are compared.
_UNPREDICTABLE = """bernoulli cauchy empty exponential geometric log_normal multinomial new_empty
nn.functional.alpha_dropout nn.functional.dropout nn.functional.feature_alpha_dropout.with_train
nn.functional.rrelu normal rand resize uniform"""

# Both absolute and relative. Some gradients take the difference of sums that are near 10,000.
_TOLERANCE = 1e-4
_LOOSER = {"logcumsumexp": 1e-2}


class Outcome(NamedTuple):
    """`verdict` is "equal", "missing" if it raised for want of an operator or type, or "wrong"."""

    verdict: str
    values: int
    gradients: int
    detail: str = ""


def moved(x, copies):
    """With its strides, and sharing what it shared."""
    if isinstance(x, torch.device) or (isinstance(x, str) and x == "cpu"):
        return "samebits"
    if not isinstance(x, torch.Tensor):
        return x
    if x.layout != torch.strided:
        raise NotImplementedError("samebits has no sparse tensors")
    if id(x) not in copies:
        size = x.untyped_storage().nbytes() // x.itemsize
        whole = x.detach().as_strided((size,), (1,), 0).to("samebits")
        view = whole.as_strided(x.shape, x.stride(), x.storage_offset())
        copies[id(x)] = view.requires_grad_(x.requires_grad)
    return copies[id(x)]


def tensors(tree):
    return [x for x in tree_leaves(tree) if isinstance(x, torch.Tensor)]


def results(info, given, with_gradients):
    x, args, kwargs = given
    result = info.op(x, *args, **kwargs)
    inputs = [x for x in tensors(given) if x.requires_grad]
    outputs = [x for x in tensors(result) if x.requires_grad]
    if not (with_gradients and inputs and outputs):
        return result, None
    weights = [(torch.arange(x.numel()) % 7 / 4 - 0.6).view(x.shape).to(x) for x in outputs]
    return result, lambda: torch.autograd.grad(outputs, inputs, weights, allow_unused=True)


def require_close(ours, theirs, predictable, tolerance):
    ours, theirs = (
        tree_map(lambda x: x.detach().cpu() if isinstance(x, torch.Tensor) else x, tree_leaves(y))
        for y in (ours, theirs)
    )
    if not predictable:
        ours, theirs = (list(map(torch.zeros_like, tensors(y))) for y in (ours, theirs))
    torch.testing.assert_close(ours, theirs, equal_nan=True, rtol=tolerance, atol=tolerance)


def drops(name, sample):
    if name == "nn.functional.multi_head_attention_forward":
        return sample.args[9]
    return sample.kwargs.get("dropout_p")


def check(name, dtype=torch.float32, most=None):
    info, values, gradients = OPERATORS[name], 0, 0
    predictable = not name.startswith(tuple(_UNPREDICTABLE.split()))
    with_gradients = dtype in info.supported_backward_dtypes("cpu") and dtype == torch.float32
    tolerance = _LOOSER.get(name, _TOLERANCE)
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):
        samples = list(info.sample_inputs("cpu", dtype, requires_grad=with_gradients))
        for at in range(0, len(samples), -(-len(samples) // most) or 1 if most else 1):
            sample, copies = samples[at], {}
            given = sample.input, sample.args, sample.kwargs
            if any(isinstance(x, torch.dtype) and x not in TYPES for x in tree_leaves(given)):
                continue
            known = predictable and not drops(name, sample)
            try:
                there = tree_map(lambda x, copies=copies: moved(x, copies), given)
                if name == "tensor_split":  # It takes its places on the CPU, on any device.
                    there = there[0], *given[1:]
                theirs, backward = results(info, given, with_gradients)
                ours, our_backward = results(info, there, with_gradients)
                require_close(ours, theirs, known, tolerance)
                values += 1
                if backward:
                    require_close(our_backward(), backward(), known, tolerance)
                    gradients += 1
            except Exception as error:
                missing = isinstance(error, NotImplementedError) and "samebits has no" in str(error)
                detail = f"sample {at}: {type(error).__name__}: {' '.join(str(error).split())}"
                return Outcome("missing" if missing else "wrong", values, gradients, detail)
    return Outcome("equal", values, gradients)


def names(dtype):
    return [name for name, info in OPERATORS.items() if dtype in info.supported_dtypes("cpu")]


if __name__ == "__main__":
    sbt.use("reference")
    totals = Counter()
    for name in sys.argv[1:] or names(torch.float32):
        outcome = check(name)
        print(name, *outcome, flush=True)
        totals.update(
            {outcome.verdict: 1, "values": outcome.values, "gradients": outcome.gradients}
        )
    print(dict(totals))
