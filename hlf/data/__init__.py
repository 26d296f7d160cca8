"""Data sets that come with hlf, or that it downloads."""
