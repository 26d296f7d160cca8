"""Applying a system to keyframes, and the files that say how it did."""
