# Karlsruhe 2007: an SVM per concept, on the channels' held-out scores.
_target_: learned
detector:
  _target_: svm
