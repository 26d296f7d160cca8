# @package _global_
# spyrou with the paper's settings where it gives any. docs/methods.md lists what still differs.
defaults:
  - spyrou
  - _self_

thesaurus:
  scaling: none  # section 2 joins the descriptors as they are
sampling:
  negatives_per_positive: 5  # table 3's best for most concepts
split:
  by: shot  # section 6 splits keyframes, so one video may fall on both sides
