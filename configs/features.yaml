# What channels can take: a descriptor, and an encoder where scaling is not enough.
regions:
  _target_: rsst
  count: 19  # the Spyrou paper's average

mpeg7:
  parts: [CL, DC, CS, SC, HT, EH]  # any of them; all six are cached, so a choice extracts nothing

thesaurus:
  _target_: thesaurus
  k: 100               # Spyrou, section 6
  scaling: part        # none, part (equal variance for each descriptor) or value
  unit_length: false   # compare scaled regions by direction alone
  reach: null          # a distance d becomes the likeness exp(-(d / reach)^2); null keeps d
  max_regions: 100000  # beyond this, regions are sampled as in Spyrou, section 3
  iterations: 15

backbone:
  _target_: backbone
  weights: facebook/dinov2-small  # a name on the Hugging Face hub, or a folder
  side: 224

# A weight counts in a kernel over several features, and 0 leaves a feature out of any channel.
features:
  regions:
    weight: 1
    descriptor: {_target_: mpeg7, segmentation: "${regions}"}
    parts: ${mpeg7.parts}
    encoder: ${thesaurus}
  histogram:
    weight: 1
    descriptor: {_target_: colour_histogram}
  moments:
    weight: 1
    descriptor: {_target_: colour_moments}
  correlogram:
    weight: 1
    descriptor: {_target_: correlogram}
  cooccurrence:
    weight: 1
    descriptor: {_target_: cooccurrence}
  wavelet:
    weight: 1
    descriptor: {_target_: wavelet}
  edges:
    weight: 1
    descriptor: {_target_: edge_histogram}
  geometric_blur:
    weight: 1
    descriptor: {_target_: geometric_blur}
    encoder: ${thesaurus}
  texture_moments:
    weight: 1
    descriptor: {_target_: texture_moments}
    encoder: {_target_: scaling, mode: none}
  texture_regions:
    weight: 1
    descriptor: {_target_: region_texture, segmentation: "${regions}"}
    encoder: ${thesaurus}
  backbone_frame:
    weight: 1
    descriptor: {_target_: frame_pooling, backbone: "${backbone}"}
  backbone_regions:
    weight: 1
    descriptor:
      _target_: region_pooling
      backbone: ${backbone}
      segmentation: ${regions}
    encoder: ${thesaurus}
