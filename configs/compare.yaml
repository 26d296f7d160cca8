# hlf compare a=runs/karlsruhe b=runs/spyrou
defaults:
  - common
  - _self_
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

a: ???  # the output folder of a training or evaluation run
b: ???  # another, with the same test set
resamples: 2000
