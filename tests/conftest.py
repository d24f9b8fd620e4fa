"""Fixtures for every test: a runner on each of the three software adapters."""

from functools import cache

import pytest

# How the name of each begins.
SOFTWARE_ADAPTERS = ("lavapipe", "SwiftShader", "llvmpipe")


@cache
def _runner(name):
    from samebits.runners.discovery import discover
    from samebits.runners.native import NativeRunner

    for adapter in discover():
        if adapter.name.startswith(name):
            return NativeRunner(adapter)
    pytest.fail(f"the adapter {name} is missing: `make drivers` installs it", pytrace=False)


@pytest.fixture(scope="session", params=SOFTWARE_ADAPTERS)
def runner(request):
    """A `NativeRunner` on each software adapter in turn."""
    return _runner(request.param)


@pytest.fixture(scope="session")
def lavapipe():
    return _runner("lavapipe")


@pytest.fixture(scope="session")
def swiftshader():
    return _runner("SwiftShader")


@pytest.fixture(scope="session")
def llvmpipe():
    return _runner("llvmpipe")


@pytest.fixture(scope="session", autouse=True)
def _config_folder(tmp_path_factory):
    """Keeps the keys that tests make out of the user's own config folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        yield


@pytest.fixture
def cli(capfd):
    """Runs `samebits ARGUMENTS` in this process, and returns (exit code, stdout, stderr)."""
    from samebits.cli import main

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return (ended.value.code, *capfd.readouterr())

    return run
