# Karlsruhe 2008, section III-C: sigmoids weighted by held-out AP per concept and channel.
_target_: weighted_sum
min_margin: 0.0  # above 0, scores nearer to 0 are left out: our "unconfidence filtering"
