"""Exports transformers' models as ONNX files, for the benchmark and the tests."""

import warnings

import torch


class First(torch.nn.Module):
    """A model that takes its inputs in order, and gives only its first output."""

    def __init__(self, model):
        super().__init__()
        self.model = model
        self.eval()

    def forward(self, *inputs):
        return self.model(*inputs, return_dict=False)[0]


def export(module, feed, path, *, fold=True):
    """With `fold`, torch computes on the weights, as when it joins a norm to a convolution."""
    free = {
        name: {0: "batch", 1: "tokens"} if x.ndim == 2 else {0: "batch"} for name, x in feed.items()
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module,
            tuple(torch.from_numpy(x[:1]) for x in feed.values()),
            path,
            input_names=list(feed),
            dynamic_axes=free,
            opset_version=20,
            do_constant_folding=fold,
            dynamo=False,
        )
    return path
