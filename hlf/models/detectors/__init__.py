"""Detectors, which learn all concepts at once."""
