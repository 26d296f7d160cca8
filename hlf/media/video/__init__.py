"""Decoding video files into the pictures that a player shows."""
