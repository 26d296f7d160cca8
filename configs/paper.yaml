# hlf paper data.path=photos/labels.csv
defaults:
  - train
  - _self_

split:
  by: shot  # the paper splits keyframes, not videos

protocol:
  train_ratios: [1, 2, 3, 4, 5]                      # table 3
  test_ratios: [1, 2, 4, 8, 16, 32, 64, 128, 256]    # figures 4 and 5; table 5 takes 4
  draws: 20  # our choice: a test ratio's figures are the mean over this many sets of negatives
