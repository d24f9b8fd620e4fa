# Two hosts for the single-node Slurm of tools/with-slurm. Both are this machine.
browser: false
hosts:
  - name: first
    resources: {slurm_partition: up, cpus_per_task: 1}
  - name: second
    resources: {slurm_partition: up, cpus_per_task: 1}
