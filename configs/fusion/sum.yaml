# The mean of the channels' sigmoids: Karlsruhe's best rule of 2007.
_target_: sum
min_margin: 0.0  # above 0, scores nearer to 0 are left out: our "unconfidence filtering"
