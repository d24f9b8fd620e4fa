"""What an adapter says of itself. Nothing attests it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Substrate = Literal["hardware", "software", "reference", "emulated", "imported"]

# The limits that records carry, by their WebGPU names.
RECORDED_LIMITS = (
    "maxBufferSize",
    "maxComputeInvocationsPerWorkgroup",
    "maxComputeWorkgroupStorageSize",
    "maxComputeWorkgroupsPerDimension",
    "maxStorageBufferBindingSize",
)

# Canonical JSON cannot carry a larger integer, so a limit is recorded as at most this.
LARGEST_LIMIT = 2**53 - 1


@dataclass(frozen=True)
class Adapter:
    """`index` tells apart the adapters of one host that agree in all their other names."""

    vendor: str
    architecture: str
    device: str
    description: str
    backend: str
    index: int
    substrate: Substrate
    features: tuple[str, ...] = field(default=(), repr=False)
    limits: Mapping[str, int] = field(default_factory=dict, hash=False, repr=False)

    @property
    def key(self) -> str:
        names = (self.vendor, self.architecture, self.device, self.description, self.backend)
        return "|".join((*names, str(self.index)))

    @property
    def name(self) -> str:
        """A short name for people. Mesa's Vulkan driver calls itself llvmpipe; this does not."""
        device = self.device
        if self.backend == "Vulkan" and device.startswith("llvmpipe"):
            device = device.replace("llvmpipe", "lavapipe", 1)
        again = f" #{self.index + 1}" if self.index else ""
        return f"{device or self.description or self.vendor} [{self.backend}]{again}"

    def matches(self, text: str) -> bool:
        """Whether `text` is part of this adapter's name, vendor or description, in any case."""
        vendor = "" if self.vendor == "llvmpipe" else self.vendor
        names = (self.name, vendor, self.architecture, self.description)
        return text == self.key or any(text.casefold() in name.casefold() for name in names)
