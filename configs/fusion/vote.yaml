# Karlsruhe 2007: a score above 0 is a vote. Breaking ties by the mean sigmoid is our choice.
_target_: vote
