"""One module per stage. Each has `measure(setup)`, which yields rows."""
