# Kernel ridge regression on all negatives. The grid was chosen on validation data.
_target_: ridge
penalties: [0.1, 0.3, 1.0]
gammas: [0.5, 1.0, 2.0]  # in units of 1 / mean distance
max_support: 8192        # the most keyframes in a kernel matrix
