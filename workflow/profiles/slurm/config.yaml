# Sends each host's job to Slurm. docs/fleet.md says how to list the hosts.
executor: slurm
jobs: 64

# A host that fails must not stop the others.
keep-going: true

# squeue answers on every cluster; sacct needs an accounting database.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 5
slurm-no-requeue: true

# A host's own `resources` override these.
default-resources:
  runtime: 30  # minutes
  mem_mb: 4000
  cpus_per_task: 2
