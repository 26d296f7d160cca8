# Lightning's CSVLogger: metrics.csv and hparams.yaml in OUTPUT/logger.
_target_: csv
