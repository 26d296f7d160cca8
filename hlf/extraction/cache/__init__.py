"""Storage that many jobs share, with no reliance on file locks."""
