"""An installed copy, with only the dependencies that it declares, does what a checkout does."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from samebits.pins import Pins
from samebits.resources import ROOT
from tests.conftest import SOFTWARE_ADAPTERS
from tests.pipeline.cases import adapter_records, verified
from tests.pipeline.commands import copy_checkout, last_line, run

UV = shutil.which(
    "uv", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = copy_checkout(tmp_path_factory.mktemp("clone"))
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.org"
    for command in ("init", "add .", "commit --no-gpg-sign --message all"):
        run(*git, *command.split(), cwd=folder)
    return folder


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    """Installs samebits from a source, in place of any earlier one, and returns its command."""
    folder = tmp_path_factory.mktemp("installé ici")
    run(UV, "venv", "--python", sys.executable, ".venv", cwd=folder)

    def install(source):
        options = "--python", ".venv", "--constraints", ROOT / "requirements.lock"
        run(UV, "pip", "install", *options, "--reinstall-package", "samebits", source, cwd=folder)
        return folder / ".venv" / "bin" / "samebits"

    return install


@pytest.fixture(autouse=True)
def _own_modules(monkeypatch):
    for name in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE"):
        monkeypatch.delenv(name, raising=False)


def test_a_wheel_runs_the_built_in_suite(clone, install, tmp_path):
    run(UV, "build", "--python", sys.executable, "--out-dir", tmp_path / "dist", cwd=clone)
    samebits = install(*tmp_path.glob("dist/*.whl"))
    out, _ = run(samebits, "run", cwd=tmp_path)
    verification = verified(tmp_path / last_line(out))
    assert verification.exit_code == 0 and verification.bundle.suites == (Pins().current,)
    assert {record.kernel for record in adapter_records(verification)} == set(Pins().current.cases)
    ran = {record.adapter.name.split()[0] for record in adapter_records(verification)}
    assert ran >= set(SOFTWARE_ADAPTERS)
    assert verification.controls["K5"] == "agreeing"


def test_a_git_url_runs_a_users_suite_and_replays_it(clone, install, project, tmp_path):
    samebits = install(f"git+{clone.as_uri()}")
    place = {"cwd": project, "XDG_CONFIG_HOME": tmp_path}
    out, _ = run(samebits, "run", "--config", "run.yaml", **place)
    key = tmp_path / "samebits" / "key.pub"
    out, _ = run(samebits, "verify", last_line(out), "--key", key, "--replay", **place)
    assert "Verified: 1 case passed on 1 software adapter." in out
