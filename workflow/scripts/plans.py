from samebits.suite.prepare import prepare
from samebits.suite.workflow import job

with job(snakemake) as (settings, folder):
    prepare(settings, folder)
