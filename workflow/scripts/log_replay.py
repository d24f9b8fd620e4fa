from samebits.pipeline.stretches import replay_stretch
from samebits.pipeline.workflow import job

with job(snakemake) as (settings, folder):
    replay_stretch(settings, folder, snakemake.params.host, int(snakemake.wildcards.stretch))
