"""A Snakemake executor that gives a job only the variables that the Snakefile declares.

The job of a host named `queued` never starts, and the answer about its state is slow to come.
"""

import asyncio
import os
import subprocess

from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor
from snakemake_interface_executor_plugins.settings import CommonSettings

common_settings = CommonSettings(
    non_local_exec=True,
    implies_no_shared_fs=False,
    job_deploy_sources=False,
    pass_envvar_declarations_to_cmd=True,
    auto_deploy_default_storage_provider=False,
)


class Executor(RemoteExecutor):
    def run_job(self, job):
        if job.name == "run_queued":
            return self.report_job_submission(SubmittedJobInfo(job))
        bare = {name: os.environ[name] for name in ("HOME", "PATH")}
        failed = subprocess.run(self.format_job_exec(job), shell=True, env=bare).returncode
        (self.report_job_error if failed else self.report_job_success)(SubmittedJobInfo(job))

    async def check_active_jobs(self, active_jobs):
        for job in active_jobs:
            while self.wait:  # Until the executor is shut down.
                await asyncio.sleep(0.1)
            yield job

    def cancel_jobs(self, active_jobs):
        for info in active_jobs:
            print(f"cancelled {info.job.name}")
