from samebits.suite.host import run_host
from samebits.suite.workflow import job

with job(snakemake) as (settings, folder):
    run_host(settings, folder, snakemake.params.host)
