# Karlsruhe 2007 names a correction by correlation among concepts; the formula is ours.
_target_: correlation
strength: 0.1  # our choice; 0 leaves the rule below as it is
rule:
  _target_: weighted_sum
  min_margin: 0.0  # above 0, scores nearer to 0 are left out: our "unconfidence filtering"
