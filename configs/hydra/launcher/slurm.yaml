# python train.py -m hydra/launcher=slurm hydra.launcher.partition=NAME ...
defaults:
  - submitit_slurm

name: hlf
gpus_per_node: 1
cpus_per_task: 4
mem_gb: 16
timeout_min: 120
max_num_timeout: 10  # a job that runs out of time is requeued, and carries on from the cache
