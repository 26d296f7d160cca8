"""Sweeps, on one machine or a cluster."""
