# @package _global_
# Spyrou, Tolias and Avrithis: MPEG-7 descriptors of RSST regions, a thesaurus, a neural network.
validation:
  folds: 5  # our choice; each fold's network joins the ensemble
sampling:
  negatives_per_positive: 20  # chosen on validation data; the paper tried 1 to 5

channels:
  regions: {features: ["${features.regions}"]}
