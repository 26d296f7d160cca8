"""Whole jobs: a config in, files out."""
