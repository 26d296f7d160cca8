# @package _global_
# Ekenel, Gao and Stiefelhagen: an SVM for each of seven features, summed by validation AP.
defaults:
  - override /detector: svm
  - override /fusion: weighted_sum

channels:
  histogram: {features: ["${features.histogram}"], detector: "${detector}"}
  moments: {features: ["${features.moments}"], detector: "${detector}"}
  correlogram: {features: ["${features.correlogram}"], detector: "${detector}"}
  cooccurrence: {features: ["${features.cooccurrence}"], detector: "${detector}"}
  wavelet: {features: ["${features.wavelet}"], detector: "${detector}"}
  edges: {features: ["${features.edges}"], detector: "${detector}"}
  geometric_blur: {features: ["${features.geometric_blur}"], detector: "${detector}"}
