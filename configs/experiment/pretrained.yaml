# @package _global_
# The most accurate system: one kernel over a frozen backbone, pooled over the frame and over its
# regions, and a little plain texture. All values were chosen on validation data.
defaults:
  - override /detector: ridge

thesaurus:
  k: 256
  unit_length: true

features:
  backbone_frame: {weight: 6}
  backbone_regions: {weight: 3}

channels:
  joint:
    features:
      - ${features.backbone_frame}
      - ${features.backbone_regions}
      - ${features.texture_moments}
