from samebits.pipeline.host import run_host
from samebits.pipeline.workflow import job

with job(snakemake) as (settings, folder):
    run_host(settings, folder, snakemake.params.host)
