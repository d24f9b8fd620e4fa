"""ONNX models, with the same bits on every device. docs/onnx.md is the guide.

`files` finds and reads a model, `importing` checks it and orders it into `bodies`, those call the
`operators`, which are array code, and `session` runs them on a device.
"""

from samebits.onnx.receipts import run_with_receipt
from samebits.onnx.session import InferenceSession

__all__ = ["InferenceSession", "run_with_receipt"]
