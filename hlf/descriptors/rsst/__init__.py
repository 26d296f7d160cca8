"""Colour segmentation by region merging."""
