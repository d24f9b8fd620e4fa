suite: minilm
cases:
  - name: embedding
    model: Xenova/all-MiniLM-L6-v2:onnx/model.onnx
    inputs: sentence.npz
