# python train.py data.path=photos/labels.csv concept=sky thesaurus.k=100
defaults:
  - common
  - ranking
  - features
  - _self_
  - data: files
  - detector: mlp
  - trainer: default
  - logger: tensorboard
  - fusion: sum
  - experiment: spyrou
  - optional channel: null
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

concept: all  # a name in any letter case, a list such as [sky,snow], or all

frames:
  size: auto  # or a width and height, such as 352x288

split:
  test_share: 0.3  # Spyrou, section 6; used where the table marks no test rows
  folds: null      # for outer cross-validation, in place of a share
  fold: 0          # the one of them that is tested, from 0
  seed: 0
  by: video        # or shot, which lets one video fall on both sides

validation:
  folds: 3  # Karlsruhe, section III-B

sampling:
  negatives_per_positive: 5  # Spyrou's table 3 finds 4 to 5 best; null takes all
