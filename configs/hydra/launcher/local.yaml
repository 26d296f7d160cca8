# python train.py -m hydra/launcher=local ...
# One job at a time on each GPU of this node, or on each core if it has none.
defaults:
  - joblib

n_jobs: ${hlf.slots:}
batch_size: 1
