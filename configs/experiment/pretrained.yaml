# @package _global_
# The most accurate system: a frozen backbone, pooled over the frame and over its regions.
defaults:
  - override /detector: ridge

channels:
  joint:
    features:
      - ${features.backbone_frame}
      - ${features.backbone_regions}
    detector: ${detector}
