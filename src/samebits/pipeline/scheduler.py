"""The two things that a run needs of Snakemake's scheduler, which has no public way to do them."""

import _thread
from typing import Any

from samebits.terminal import progress


def interrupt_scheduler(workflow: Any) -> None:
    """Acts as Ctrl-C, from another thread. A real signal would end the process on Windows."""
    _thread.interrupt_main()
    workflow.scheduler._open_jobs.release()  # Python heeds it only once this wait is over.


def cancel_stragglers(workflow: Any) -> None:
    """After an interrupt. Snakemake cancels no job whose state it was asking for just then."""
    executor = workflow.scheduler._executor
    if jobs := list(getattr(executor, "active_jobs", ())):
        try:
            executor.cancel_jobs(jobs)
        except Exception as error:  # An executor may object to a job that has already gone.
            progress(f"warning: a job may be left in the queue: {error}")
