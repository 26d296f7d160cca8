# python train.py -m hydra/launcher=slurm hydra.launcher.partition=NAME ...
defaults:
  - submitit_slurm

name: hlf
# Each of these gives way to keys such as gres and mem_per_cpu, and device=cpu asks for no GPU.
gpus_per_node: ${hlf.slurm_default:gpus_per_node,1}
cpus_per_task: ${hlf.slurm_default:cpus_per_task,4}
mem_gb: ${hlf.slurm_default:mem_gb,16}
timeout_min: 120
max_num_timeout: 10  # a job that runs out of time is requeued, and carries on from the cache
