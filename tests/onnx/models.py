"""Small models, in ONNX's own text form."""

import onnx.parser

from samebits.onnx import InferenceSession


def model(text, opset=21, domains=""):
    return onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : {opset}{domains}]>\n{text}'
    )


def session(text, opset=21, domains="", device="cpu", **options):
    return InferenceSession(
        model(text, opset, domains).SerializeToString(), device=device, **options
    )
