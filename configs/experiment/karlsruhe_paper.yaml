# @package _global_
# karlsruhe with the paper's settings where it gives any. docs/methods.md lists what still differs.
defaults:
  - karlsruhe
  - _self_

detector:  # section IV has one C and one gamma for every concept and feature
  costs: [1.0]
  gammas: [1.0]  # 1 / mean distance; the paper's 0.05 is for features of unstated scale
