# @package _global_
# Spyrou, Tolias and Avrithis: MPEG-7 descriptors of RSST regions, a thesaurus, a neural network.
channels:
  regions: {features: ["${features.regions}"], detector: "${detector}"}
