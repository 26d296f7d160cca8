# hlf cache
# hlf cache prune.idle_days=30 prune.max_gb=20
defaults:
  - common
  - _self_
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

prune:
  idle_days: null  # remove what no job has used for this long; 0 removes everything
  max_gb: null     # remove the longest unused until the rest fits
