# python eval.py model=runs/a/model data.path=other/labels.csv
# python eval.py run=run.txt qrels=qrels.txt
defaults:
  - common
  - model
  - ranking
  - _self_
  - data: files
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

concept: all
run: null    # a run in trec_eval's format
qrels: null  # its judgments, in four or five columns
