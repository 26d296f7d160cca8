# The lowest score: our reading of one half of Karlsruhe 2007's "min-max rule".
_target_: min
