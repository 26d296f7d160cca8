"""Everything that is fitted on training data."""
