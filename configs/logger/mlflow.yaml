# Lightning's MLFlowLogger. Add any other of its arguments with +logger.NAME=.
_target_: mlflow
experiment_name: hlf
run_name: null  # default: the output folder's name
tracking_uri: ${oc.env:MLFLOW_TRACKING_URI,null}  # null keeps the run in OUTPUT/logger
