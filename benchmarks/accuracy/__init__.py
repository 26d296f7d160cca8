"""Mean AP on a labelled collection, beside the baselines."""
