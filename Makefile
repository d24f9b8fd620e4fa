PYTHON ?= python3
BIN := .venv/bin
APT := tools/apt-install
LOWEST := .venv/lowest
INSTALL_LOWEST := $(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct
LOCKED := browser model onnx oracle serve slurm timestamp
TESTS ?= -n auto --dist loadfile

# The tests that compare us with PyTorch, or with the newest ONNX's definitions.
NEED_NEWEST := tests/torch tests/model/test_families.py tests/ops/test_convolution.py \
	tests/onnx/test_definitions.py tests/onnx/test_node_tests.py

.PHONY: evidence gate test lint drivers repin lock hardware-table
.PHONY: slurm test-slurm slurm-daemons test-cpus test-lowest test-long

# The whole pipeline, on every adapter of this machine.
evidence: drivers .venv/.installed
	$(BIN)/snakemake --cores all

# The checks that need no GPU, driver or key.
gate: .venv/.installed
	$(BIN)/snakemake --cores 1 gate

test: drivers lint .venv/.torch
	$(APT) git openssh-client openssl
	$(BIN)/pytest -n auto --dist loadfile

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Pins the WGSL sources and the plans as they are now. Nothing else ever does.
repin: .venv/.installed
	$(BIN)/python tools/maintain.py repin

# Brings requirements.lock into line with pyproject.toml, for every platform. It leaves out the
# `torch` extra, which would add several GB to `make evidence`.
lock: .venv/.installed
	$(BIN)/uv pip compile --quiet pyproject.toml $(LOCKED:%=--extra %) --group dev --universal \
		--python-version 3.11 --generate-hashes --no-header --no-annotate -o requirements.lock

# Rewrites the README's table from the published bundles. One that shows a divergence exits 3.
hardware-table: .venv/.installed
	$(BIN)/samebits compare results/published/*/evidence.zip --key results/published/*/key.pub \
		--readme README.md || test $$? = 3

# The software adapters: lavapipe and llvmpipe from Mesa, and SwiftShader and WebGPU from Chromium.
# Playwright's own Node needs libatomic1.
drivers:
	$(APT) mesa-vulkan-drivers libvulkan1 libegl1 libgl1-mesa-dri chromium libatomic1

# The pipeline through a single-node Slurm that lasts for the one run. It needs root.
slurm: drivers slurm-daemons .venv/.installed
	tools/with-slurm $(BIN)/snakemake --profile workflow/profiles/slurm --configfile tools/slurm-hosts.yaml

# A fleet with hosts that are down or die, through that Slurm.
test-slurm: drivers slurm-daemons .venv/.installed
	$(BIN)/pytest -m slurm tests/pipeline

# The reference on an emulated aarch64 and in WebAssembly.
test-cpus: .venv/.installed
	command -v npm >/dev/null || $(APT) nodejs npm
	$(APT) qemu-user
	$(BIN)/pytest -m emulated tests/emulation tests/cpu

# The tests on the oldest release of each dependency that pyproject.toml allows. The Slurm plugin
# comes last, because it needs a newer NumPy than we do. TESTS narrows what pytest runs. The
# PyTorch device is left out, since transformers needs newer packages than these.
test-lowest: drivers .venv/.installed
	$(APT) git openssh-client openssl
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(INSTALL_LOWEST) --editable '.[browser,model,onnx,oracle,serve,timestamp]'
	$(BIN)/uv pip install --quiet --python $(LOWEST) --group dev uv
	$(LOWEST)/bin/pytest $(NEED_NEWEST:%=--ignore %) -k 'not (pytorch.md or training-log.md)' $(TESTS)
	$(INSTALL_LOWEST) --editable '.[slurm]'
	$(LOWEST)/bin/snakemake --profile workflow/profiles/slurm --list-rules

# All that takes too long for every commit. pytest exits 5 if no test has the marker.
test-long: drivers .venv/.torch test-cpus test-lowest
	$(BIN)/pytest -m long || test $$? = 5

slurm-daemons:
	$(APT) slurmctld slurmd slurm-client munge iproute2

.venv/.installed: pyproject.toml requirements.lock
	$(PYTHON) -c 'import ensurepip' 2>/dev/null || $(APT) python3 python3-venv
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python .venv --compile-bytecode --requirements requirements.lock
	$(BIN)/uv pip install --quiet --python .venv --no-deps --editable .
	$(BIN)/python -m compileall -q src
	touch $@

# Only the tests need PyTorch. pip installs it, so that pip's own settings can choose a CPU build.
.venv/.torch: .venv/.installed requirements-torch.txt
	$(BIN)/pip install --quiet --requirement requirements-torch.txt
	touch $@
