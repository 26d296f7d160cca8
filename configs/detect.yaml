# hlf detect model=runs/a/model input=videos/ output=found/
defaults:
  - common
  - model
  - media
  - ranking
  - _self_
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

concept: all
