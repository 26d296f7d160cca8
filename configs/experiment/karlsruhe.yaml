# @package _global_
# Ekenel, Gao and Stiefelhagen: an SVM for each of seven features, summed by validation AP.
defaults:
  - override /detector: svm
  - override /fusion: weighted_sum

channels:
  histogram: {features: ["${features.histogram}"]}
  moments: {features: ["${features.moments}"]}
  correlogram: {features: ["${features.correlogram}"]}
  cooccurrence: {features: ["${features.cooccurrence}"]}
  wavelet: {features: ["${features.wavelet}"]}
  edges: {features: ["${features.edges}"]}
  geometric_blur: {features: ["${features.geometric_blur}"]}
