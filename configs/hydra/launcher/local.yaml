# python train.py -m hydra/launcher=local ...
# One job at a time on each GPU of this node, or on each core if it has none.
defaults:
  - joblib

n_jobs: ${hlf.jobs_at_once:${device}}
batch_size: 1
