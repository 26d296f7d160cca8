# What channels can take: a descriptor, and an encoder where scaling is not enough.
regions:
  _target_: hlf.descriptors.rsst.Rsst
  count: 19  # the Spyrou paper's average

thesaurus:
  _target_: hlf.models.thesaurus.Thesaurus
  k: 100               # Spyrou, section 6
  scaling: part        # none, part (equal variance for each descriptor) or value
  unit_length: false   # compare scaled regions by direction alone
  reach: null          # a distance d becomes the likeness exp(-(d / reach)^2); null keeps d
  max_regions: 100000  # beyond this, regions are sampled as in Spyrou, section 3
  iterations: 15

backbone:
  _target_: hlf.descriptors.backbone.Backbone
  weights: facebook/dinov2-small  # a name on the Hugging Face hub, or a folder
  side: 224

features:
  regions:
    descriptor: {_target_: hlf.descriptors.mpeg7.Mpeg7, segmentation: "${regions}"}
    encoder: ${thesaurus}
  histogram:
    descriptor: {_target_: hlf.descriptors.frame.color_histogram.ColorHistogram}
  moments:
    descriptor: {_target_: hlf.descriptors.frame.color_moments.ColorMoments}
  correlogram:
    descriptor: {_target_: hlf.descriptors.frame.correlogram.Correlogram}
  cooccurrence:
    descriptor: {_target_: hlf.descriptors.frame.cooccurrence.Cooccurrence}
  wavelet:
    descriptor: {_target_: hlf.descriptors.frame.wavelet.WaveletTexture}
  edges:
    descriptor: {_target_: hlf.descriptors.frame.edges.EdgeHistogram}
  geometric_blur:
    descriptor: {_target_: hlf.descriptors.frame.geometric_blur.GeometricBlur}
    encoder: ${thesaurus}
  texture_moments:
    descriptor: {_target_: hlf.descriptors.texture.TextureMoments}
    encoder: {_target_: hlf.models.encoders.Scaling, mode: none}
  texture_regions:
    descriptor: {_target_: hlf.descriptors.texture.RegionTexture, segmentation: "${regions}"}
    encoder: ${thesaurus}
  backbone_frame:
    descriptor: {_target_: hlf.descriptors.backbone.FramePooling, backbone: "${backbone}"}
  backbone_regions:
    descriptor:
      _target_: hlf.descriptors.backbone.RegionPooling
      backbone: ${backbone}
      segmentation: ${regions}
    encoder: ${thesaurus}
