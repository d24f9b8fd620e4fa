"""ONNX's operators, as array code. `samebits.onnx.declaring` says how one is declared."""
