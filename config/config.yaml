# The defaults of a run. docs/running.md describes each key.
# Change them here, in a file of your own (--configfile), or one at a time (--config key=my.key).
# Paths are relative to the folder that the run is started in.

suites: [builtin]   # `builtin`, and the YAML files of your own suites
results: results    # each run makes a folder of its own in here
key: null           # an ed25519 private key; null is your own, made on first use
tsa_url: null       # an RFC 3161 time-stamp authority
embed_inputs: true  # false leaves only the hashes of your inputs in the bundle
exceptions: null    # declared driver bugs; null is the exceptions.json beside this file

adapters: []        # parts of adapters' names; empty is every adapter
browser: true       # run Chromium too, where it and the `browser` extra are installed
timeout: 120        # seconds for one case on one adapter

imports: []         # manifests that were downloaded from a browser lab
cpus: []            # other CPUs to run the reference on: aarch64, wasm32
oracles: []         # ONNX models whose recorded digests each host checks

# Machines to run on through a Snakemake executor (docs/fleet.md). Empty is this machine.
#   - name: a100
#     resources: {slurm_partition: gpu, gpu: 1, gpu_model: a100}
hosts: []
host_timeout: 7200  # seconds for the hosts to answer, their time in a queue included
