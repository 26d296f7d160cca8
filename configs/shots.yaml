# hlf shots input=videos/ output=keyframes/ concept=[sky,snow]
defaults:
  - common
  - media
  - _self_
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

concept: []  # blank columns to add to labels.csv
