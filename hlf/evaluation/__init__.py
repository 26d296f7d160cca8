"""Average precision and its relatives, thresholds, significance and run files."""
