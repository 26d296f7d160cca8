# @package _global_
# The most accurate system that needs no pretrained weights.
defaults:
  - override /detector: ridge

thesaurus:
  per_part: true

channels:
  joint:
    features:
      - ${features.regions}
      - ${features.histogram}
      - ${features.moments}
      - ${features.correlogram}
      - ${features.cooccurrence}
      - ${features.wavelet}
      - ${features.edges}
      - ${features.geometric_blur}
    detector: ${detector}
