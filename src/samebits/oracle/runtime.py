"""Calls into ONNX Runtime. They are made in a worker, since a provider can crash or hang."""

import json
import os
import pkgutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from samebits.errors import InputError, Unsupported
from samebits.oracle.platforms import Platform, operating_system, processor
from samebits.oracle.providers import Provider, short_name
from samebits.oracle.subject import Inputs, tensor_digest

RUNS = 5

# The runtime adds these between providers, and credits them to the accelerator.
_COPIES = ("MemcpyFromHost", "MemcpyToHost")

# Providers that never leave the chip that `processor` names.
_ON_CHIP = ("acl", "coreml", "cpu", "xnnpack")


@dataclass(frozen=True)
class Observation:
    """One session: each run's digest, the best time, and the operators that each provider ran."""

    digests: tuple[str, ...]
    seconds: float
    nodes: Mapping[str, tuple[str, ...]] = field(hash=False)


def identify(provider: Provider) -> Platform:
    """Raises `Unsupported` where the provider is missing, or its device has no name."""
    ort, devices = _runtime(), _devices(provider)
    _full_name(provider)
    if not devices and provider.name not in _ON_CHIP and provider.units != "CPU":
        raise Unsupported(
            f"ONNX Runtime does not say which device {provider} would use, so its family is "
            "unknown; a newer onnxruntime, or the provider's plug-in package, may"
        )
    chips = [device.device for device in devices if device.device.type.name != "CPU"]
    names = {f"{c.type.name} {c.vendor_id:04x}:{c.device_id:04x}" for c in chips}
    plugin = {device.ep_metadata.get("version") for device in devices} - {None, ort.__version__}
    versions = [f"onnxruntime {ort.__version__}", *(f"{provider.name} {v}" for v in sorted(plugin))]
    family = " on ".join([*sorted(names), processor()])
    return Platform(family, operating_system(), ", ".join(versions))


def observe(model: Path, provider: Provider, inputs: Inputs) -> Observation:
    """The first run is profiled and the others are timed. The CPU works on one thread."""
    ort = _runtime()
    with tempfile.TemporaryDirectory() as folder:
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_profiling = True
        options.profile_file_prefix = str(Path(folder) / "profile")
        session = _session(model, provider, options)
        digests, times = [_digest(session, session.run(None, inputs))], []
        nodes = _nodes(json.loads(Path(session.end_profiling()).read_bytes()))
    while len(digests) < RUNS:
        started = time.perf_counter()
        outputs = session.run(None, inputs)
        times.append(time.perf_counter() - started)
        digests.append(_digest(session, outputs))
    return Observation(tuple(digests), min(times), nodes)


@cache
def _runtime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    return import_module("onnxruntime")


@cache
def _plug_in(name: str) -> None:
    """Registers the provider's plug-in package, if one is installed."""
    for found in pkgutil.iter_modules():
        if found.name.startswith("onnxruntime_ep_"):
            package = import_module(found.name)
            if short_name(package.get_ep_name()) == name:
                _runtime().register_execution_provider_library(name, package.get_library_path())


def _devices(provider: Provider) -> list[Any]:
    """The runtime's devices for this provider. OpenVINO lists one for each `device_type`."""
    _plug_in(provider.name)
    return [
        device
        for device in _runtime().get_ep_devices()
        if short_name(device.ep_name) == provider.name
        and device.ep_metadata.get("ov_device", provider.units) == provider.units
    ]


def _full_name(provider: Provider) -> str:
    names = {short_name(name): str(name) for name in _runtime().get_available_providers()}
    if provider.name not in names:
        raise Unsupported(
            f"ONNX Runtime has no provider {provider.name} here, only {', '.join(sorted(names))}; "
            "install its plug-in package, or a build of onnxruntime that has it. "
            "A plug-in that is installed is offered only where it finds a device"
        )
    return names[provider.name]


def _session(model: Path, provider: Provider, options: Any) -> Any:
    """The runtime may still leave nodes to the CPU. The profile shows which."""
    plugins = [device for device in _devices(provider) if "library_path" in device.ep_metadata]
    built_in = None
    if plugins:
        options.add_provider_for_devices(plugins[:1], dict(provider.options))
    else:
        built_in = [(_full_name(provider), dict(provider.options))]
    return _runtime().InferenceSession(model, options, providers=built_in, enable_fallback=False)


def _digest(session: Any, outputs: Sequence[Any]) -> str:
    for declared, output in zip(session.get_outputs(), outputs, strict=True):
        if not isinstance(output, np.ndarray) or output.dtype.hasobject:
            raise InputError(
                f"the output {declared.name} is {declared.type}; only tensors of numbers have a "
                "digest, so export the model without it"
            )
    return tensor_digest(*outputs)


def _nodes(events: Sequence[Mapping[str, Any]]) -> dict[str, tuple[str, ...]]:
    """The profiler drops events past its limit, and the last that it writes is the run's own."""
    if not any(event["name"] == "model_run" for event in events):
        raise Unsupported("the runtime's profile is incomplete, so it cannot show who ran what")
    ran: dict[str, dict[str, str]] = {}
    for event in events:
        facts = event.get("args", {})
        if event["cat"] == "Node" and "provider" in facts and facts["op_name"] not in _COPIES:
            ran.setdefault(short_name(facts["provider"]), {})[event["name"]] = facts["op_name"]
    return {provider: tuple(nodes.values()) for provider, nodes in ran.items()}
