"""What is said of an adapter, and what it is said to lack."""

from types import SimpleNamespace

import pytest

from samebits.errors import CompileError
from samebits.runners.discovery import _describe, discover
from samebits.runners.subgroups import has_wide_subgroups
from tests.pipeline.cases import Rewriting


@pytest.mark.parametrize(
    ("type", "vendor", "substrate"),
    [
        ("DiscreteGPU", 0x10DE, "hardware"),
        ("IntegratedGPU", 0, "hardware"),  # Metal gives no vendor.
        ("Unknown", 0x10DE, "hardware"),
        ("Unknown", 0x10005, "software"),
        ("Unknown", 0, "software"),
        ("CPU", 0x1414, "software"),
    ],
)
def test_hardware_needs_a_gpus_type_or_maker(lavapipe, type, vendor, substrate):
    real = discover()[lavapipe.adapter]
    info = dict(real.info) | {"adapter_type": type, "vendor_id": vendor}
    handle = SimpleNamespace(info=info, features=real.features, limits=real.limits)
    assert _describe(handle).substrate == substrate


def test_the_software_adapters_have_no_wide_subgroups(runner):
    assert runner.adapter.substrate == "software" and not has_wide_subgroups(runner)


def test_a_compile_error_is_not_taken_for_narrow_subgroups(lavapipe):
    with pytest.raises(CompileError):
        has_wide_subgroups(Rewriting(lavapipe, "subgroupShuffleXor", "nonesuch"))
