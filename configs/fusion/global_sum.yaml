# Karlsruhe 2007: one weight per channel. That it is the held-out mean AP is our choice.
_target_: global_sum
min_margin: 0.0  # above 0, scores nearer to 0 are left out: our "unconfidence filtering"
