# Lightning's WandbLogger. Add any other of its arguments with +logger.NAME=.
_target_: wandb
project: hlf
entity: null
name: null     # default: the output folder's
offline: true  # the run stays in OUTPUT/logger, for `wandb sync`; false uploads it as it goes
