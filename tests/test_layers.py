"""Imports point one way, also those inside functions."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter

import pytest

from samebits.resources import ROOT

PACKAGE = ROOT / "src" / "samebits"

# Each part may import from its own layer and from those before it.
LAYERS = [
    "adapter atomic dtypes errors extras hub pins plan reference resources terminal version",
    "scalar",
    "graph",
    "cpu evidence kernels",
    "ops",
    "wgsl",
    "runners",
    "runtime",
    "arrays oracle training",
    "nn",
    "onnx torch",
    "bench cases model",
    "capture gate server",
    "pipeline",
    "verdicts",
    "cli lab __init__ __main__",
]
RANK = {part: rank for rank, layer in enumerate(LAYERS) for part in layer.split()}

EVIDENCE = ["format", "signing", "verify", "compare", "render"]


def imported_names(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import would hide from this test"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            names = [f"{alias.name}.__init__" for alias in node.names]
        else:
            continue
        yield from (name.split(".")[1:] for name in names if name.startswith("samebits."))


def imported_parts(source):
    return (part if part in RANK else "__init__" for part, *_ in imported_names(source))


@pytest.fixture(scope="module")
def imports():
    """(file, its part, a part that it imports)."""
    return [
        (path.relative_to(PACKAGE), path.relative_to(PACKAGE).parts[0].removesuffix(".py"), other)
        for path in PACKAGE.rglob("*.py")
        for other in imported_parts(path.read_text(encoding="utf-8"))
    ]


def test_every_form_of_import_is_seen():
    source = """
import samebits.cli.run
from samebits import lab, softmax
def later():
    from samebits.gate.checking import run_gate
"""
    assert set(imported_parts(source)) == {"cli", "lab", "__init__", "gate"}


def test_no_part_imports_a_later_layer(imports):
    assert [(str(file), other) for file, part, other in imports if RANK[other] > RANK[part]] == []


@pytest.mark.parametrize("job", EVIDENCE)
def test_no_package_of_evidence_imports_a_later_one(job):
    files = list((PACKAGE / "evidence" / job).rglob("*.py"))
    names = [name for file in files for name in imported_names(file.read_text(encoding="utf-8"))]
    used = {name[1] for name in names if name[0] == "evidence"}
    assert used and used <= set(EVIDENCE[: EVIDENCE.index(job) + 1])


def test_no_parts_import_each_other(imports):
    graph = TopologicalSorter()
    for _, part, other in imports:
        if part != other:
            graph.add(part, other)
    graph.prepare()


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("samebits", {"numpy", "wgpu", "snakemake", "llvmlite"}),
        (
            "samebits.cli.verify, samebits.verdicts.bundle",
            {"numpy", "wgpu", "snakemake", "llvmlite"},
        ),
        (
            "samebits.gate.checking, samebits.pipeline.host, samebits.pipeline.replay",
            {"wgpu", "snakemake", "llvmlite"},
        ),
    ],
)
def test_drivers_and_snakemake_load_only_where_they_are_used(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not unwanted.intersection(loaded)
