"""Writes mlp.onnx, a small network with seeded weights, to try `samebits oracle` on."""

import numpy as np
import onnx

import samebits as sb

model = onnx.parser.parse_model(
    """
    <ir_version: 9, opset_import: ["": 19]>
    mlp (float[16, 256] x) => (float[16, 256] y) {
        a = MatMul(x, w1)
        h = Sigmoid(a)
        y = MatMul(h, w2)
    }
    """
)
for index, name in enumerate(["w1", "w2"]):
    weights = sb.uniform((256, 256), key=(index, 1), device=sb.device("cpu")) - 0.5
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(weights), name))
onnx.save(model, "mlp.onnx")
