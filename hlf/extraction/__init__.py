"""From files to cached descriptors' values."""
