"""One module for each command: a job in, files out."""
