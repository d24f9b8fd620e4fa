"""ONNX Runtime's execution providers: their names, and which of them would choose their units."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from samebits.errors import InputError, Refused

_SUFFIX = "executionprovider"
_LONGEST_NAME = 700  # With its options. A case is named for them, and a manifest limits names.


@dataclass(frozen=True)
class _Units:
    """The option that picks a provider's units, and the values of it that leave no choice.

    Where the provider may still keep work on the CPU unseen, `cpu_only` is the value that asks
    for the CPU alone.
    """

    option: str
    explicit: str
    examples: str
    cpu_only: str | None = None


_UNITS = {
    "coreml": _Units(
        "MLComputeUnits",
        "CPUOnly|CPUAndGPU|CPUAndNeuralEngine",
        "CPUOnly, CPUAndGPU or CPUAndNeuralEngine",
        cpu_only="CPUOnly",
    ),
    "openvino": _Units("device_type", r"CPU|NPU|GPU(\.\d+)?", "CPU, GPU, GPU.1 or NPU"),
    "qnn": _Units("backend_type", "cpu|gpu|htp", "cpu, gpu or htp"),
}


def short_name(provider: str) -> str:
    """`CoreMLExecutionProvider`, `CoreML` and `coreml` are all `coreml`."""
    return provider.casefold().removesuffix(_SUFFIX)


@dataclass(frozen=True)
class Provider:
    """A provider by its short name, with the options that it is given."""

    name: str
    options: Mapping[str, str] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", short_name(self.name))
        if self.name in ("auto", "all") or self.name.endswith(".auto"):
            raise Refused(
                f"the provider {self.name} is an automatic choice, which can differ from one "
                "model or day to the next; name one provider"
            )
        if len(str(self)) > _LONGEST_NAME:
            raise InputError(f"a provider's options take at most {_LONGEST_NAME} characters")
        if self.name == "cpu" and self.options:
            raise InputError(f"the provider cpu has no option {', '.join(self.options)}")
        units = _UNITS.get(self.name)
        if units and not re.fullmatch(units.explicit, self.units or ""):
            given = f"{units.option}={self.units}" if self.units else f"no {units.option}"
            raise Refused(
                f"{self.name} with {given} is not an explicit choice of units, and an automatic "
                f"one cannot be pinned; give --option {units.option}= with {units.examples}"
            )

    @property
    def units(self) -> str | None:
        return self.options.get(_UNITS[self.name].option) if self.name in _UNITS else None

    @property
    def on_cpu(self) -> "Provider | None":
        """This provider held to the CPU, if the profile cannot show that it left the CPU."""
        units = _UNITS.get(self.name)
        if not units or units.cpu_only in (None, self.units):
            return None
        return Provider(self.name, {**self.options, units.option: str(units.cpu_only)})

    def __str__(self) -> str:
        options = ", ".join(f"{key}={value}" for key, value in sorted(self.options.items()))
        return f"{self.name}({options})" if options else self.name


CPU = Provider("cpu")
