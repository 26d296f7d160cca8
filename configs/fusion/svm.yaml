# Karlsruhe 2007: an SVM per concept, on the channels' held-out scores.
_target_: hlf.models.fusion.Learned
detector:
  _target_: hlf.models.svm.Svm
