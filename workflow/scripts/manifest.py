from samebits.suite.sign import write_manifest
from samebits.suite.workflow import job

with job(snakemake) as (settings, folder):
    write_manifest(settings, folder)
