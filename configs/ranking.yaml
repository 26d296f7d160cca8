# Only TREC and NIST runs are cut. scores.csv and AP cover every shot.
ranking:
  run_length: 2000  # TRECVID's limit; also xinfAP's
  prior_cut: false  # stop at the concept's share of the training set, as Karlsruhe did in 2007
  numbers: null     # official feature numbers, such as {sky:14,snow:15}; default: 1, 2, 3 ...
