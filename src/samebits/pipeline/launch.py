"""Starts Snakemake on our Snakefile, leaving nothing of its own in the user's folder."""

import json
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from samebits.errors import InputError, SamebitsError
from samebits.evidence.signing.keys import signing_key
from samebits.pipeline.folder import require_room
from samebits.pipeline.settings import load_settings
from samebits.pipeline.workflow import Ended, marked_origin
from samebits.resources import ROOT

PROFILES = ROOT / "workflow" / "profiles"
_SLURM_PLUGIN = "snakemake_executor_plugin_slurm"


def launch(config: Mapping[str, Any], profile: str | None = None) -> None:
    """Returns if the run passed. Else it raises `Ended`, or says why the run came to no end."""
    settings = load_settings(config, "the settings")
    if profile == "slurm" and not find_spec(_SLURM_PLUGIN):
        cure = "install samebits with its `slurm` extra"
        raise InputError(f"--profile slurm needs the package {_SLURM_PLUGIN}; {cure}")
    snakefile = ROOT / "workflow" / "log.smk" if settings.log else ROOT / "Snakefile"
    signing_key(settings.key)
    settings.results.mkdir(parents=True, exist_ok=True)
    require_room(settings.results)
    if paths := os.environ.get("PYTHONPATH"):  # The jobs' interpreters start in another folder.
        absolute = (str(Path(path).absolute()) for path in paths.split(os.pathsep))
        os.environ["PYTHONPATH"] = os.pathsep.join(absolute)
    # Beside the runs, since that is the one place that every host of a fleet is known to share.
    scratch = Path(tempfile.mkdtemp(prefix=".snakemake-", dir=settings.results.absolute()))
    (scratch / "config.json").write_text(json.dumps(config))
    arguments = ["--snakefile", str(snakefile), "--directory", str(scratch)]
    arguments += ["--configfile", str(scratch / "config.json")]
    arguments += ["--scheduler", "greedy", "--keep-going"]
    # Left to itself, Snakemake takes profiles from `profiles/default` and SNAKEMAKE_PROFILE.
    arguments += ["--workflow-profile", "none"]
    if profile:
        # Snakemake is left to talk, and its folder is kept if the run fails: only they can say
        # why a scheduler refused or lost a job.
        ours = PROFILES / profile
        _snakemake([*arguments, "--profile", str(ours) if ours.is_dir() else profile])
        shutil.rmtree(scratch, ignore_errors=True)
    else:
        try:
            _snakemake([*arguments, "--profile", "none", "--cores", "1", "--quiet", "all"])
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


@marked_origin()
def _snakemake(arguments: list[str]) -> None:
    """Only the run's own last word counts: Snakemake also exits 0 when it has done nothing."""
    from snakemake.cli import main

    interpreter = sys.executable  # `Run.start` quotes it for Snakemake.
    try:
        with _errors() as errors:
            main(arguments)
    except Ended as ending:
        if ending.code:
            raise
    except SystemExit as ending:
        if ending.code:
            raise SamebitsError("\n".join(["Snakemake could not run", *errors])) from None
        cure = "look in the profile for an option such as `dry-run`, `until` or `no-hooks`"
        raise SamebitsError(f"Snakemake stopped before the run's end; {cure}") from None
    finally:
        sys.executable = interpreter


@contextmanager
def _errors() -> Iterator[list[str]]:
    """Snakemake's errors, even if it is kept quiet. It removes a handler, and leaves a filter."""
    from snakemake.logging import logger

    errors = []

    def keep(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            cause = sys.exception()  # Snakemake would give a whole traceback for it.
            if isinstance(cause, OSError) and cause.strerror:
                where = cause.filename or "its folder under the results, or your cache folder"
                errors.append(f"{where}: {cause.strerror}")
            else:
                errors.append(record.getMessage())
        return True

    logger.addFilter(keep)
    noisy, logging.raiseExceptions = logging.raiseExceptions, False  # Its own log may not fit.
    try:
        yield errors
    finally:
        logging.raiseExceptions = noisy
        logger.removeFilter(keep)
