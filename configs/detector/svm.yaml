# Karlsruhe, sections III-B and III-D. The paper gives no grid.
_target_: svm
costs: [0.3, 1.0, 3.0]
gammas: [1.0, 2.0, 4.0]  # in units of 1 / mean distance
negatives_per_positive: ${sampling.negatives_per_positive}
class_weighted: false    # the paper's alternative; use it with sampling.negatives_per_positive=null
max_support: 8192        # the most keyframes in a kernel matrix
