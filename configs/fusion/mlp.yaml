# Karlsruhe 2007: a neural network per concept, on the channels' held-out scores.
_target_: learned
detector:
  _target_: mlp
  hidden: 16                 # our choice, for a handful of inputs
  negatives_per_positive: 5  # our choice; the paper gives no ratio
