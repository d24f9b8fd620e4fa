"""Starts Snakemake on our Snakefile, leaving nothing of its own in the user's folder."""

import json
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping
from importlib.util import find_spec
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

from samebits.errors import InputError, SamebitsError
from samebits.evidence.keys import signing_key
from samebits.resources import ROOT
from samebits.suite.settings import load_settings
from samebits.suite.workflow import ORIGIN, Ended

PROFILES = ROOT / "workflow" / "profiles"
_SLURM_PLUGIN = "snakemake_executor_plugin_slurm"


def launch(config: Mapping[str, Any], profile: str | None = None) -> None:
    """Returns if the run passed. Else it raises `Ended`, or an error of Snakemake's own."""
    settings = load_settings(config, "the settings")
    if profile == "slurm" and not find_spec(_SLURM_PLUGIN):
        cure = "install samebits with its `slurm` extra"
        raise InputError(f"--profile slurm needs the package {_SLURM_PLUGIN}; {cure}")
    signing_key(settings.key)
    settings.results.mkdir(parents=True, exist_ok=True)
    os.environ[ORIGIN] = str(Path.cwd())
    if paths := os.environ.get("PYTHONPATH"):  # The jobs' interpreters start in another folder.
        absolute = (str(Path(path).absolute()) for path in paths.split(os.pathsep))
        os.environ["PYTHONPATH"] = os.pathsep.join(absolute)
    # Beside the runs, since that is the one place that every host of a fleet is known to share.
    scratch = Path(tempfile.mkdtemp(prefix=".snakemake-", dir=settings.results.absolute()))
    (scratch / "config.json").write_text(json.dumps(config))
    arguments = ["--snakefile", str(ROOT / "Snakefile"), "--directory", str(scratch)]
    arguments += ["--configfile", str(scratch / "config.json")]
    arguments += ["--scheduler", "greedy", "--keep-going"]
    if profile:
        # Snakemake is left to talk, and its folder is kept if the run fails: only they can say
        # why a scheduler refused or lost a job.
        ours = PROFILES / profile
        _snakemake([*arguments, "--profile", str(ours) if ours.is_dir() else profile])
        shutil.rmtree(scratch, ignore_errors=True)
    else:
        try:
            _snakemake([*arguments, "--cores", "1", "--quiet", "all"])
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _snakemake(arguments: list[str]) -> None:
    """Snakemake may be kept quiet, so its errors are shown where the run has not explained."""
    from snakemake.cli import main
    from snakemake.logging import logger

    errors = BufferingHandler(capacity=1000)
    errors.setLevel(logging.ERROR)
    errors.flush = lambda: None  # type: ignore[method-assign]
    logger.addHandler(errors)
    interpreter = sys.executable  # `Run.start` quotes it for Snakemake.
    try:
        main(arguments)
    except Ended:
        raise
    except SystemExit as ending:
        if ending.code:
            lines = [record.getMessage() for record in errors.buffer]
            raise SamebitsError("\n".join(["Snakemake could not run", *lines])) from None
    finally:
        sys.executable = interpreter
