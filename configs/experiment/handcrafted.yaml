# @package _global_
# The most accurate system that needs no pretrained weights: one kernel over colour and texture,
# of the frame and of its regions. All values were chosen on validation data.
defaults:
  - override /detector: ridge

thesaurus:
  k: 256
  unit_length: true
  reach: 0.7

features:
  texture_moments: {weight: 4}
  texture_regions: {weight: 2}

channels:
  joint:
    features:
      - ${features.texture_moments}
      - ${features.texture_regions}
      - ${features.histogram}
      - ${features.edges}
