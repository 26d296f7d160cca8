# Events in OUTPUT/tensorboard, with PR curves and pictures too.
_target_: tensorboard
