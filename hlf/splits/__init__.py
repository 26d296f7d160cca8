"""Training and test sets that share no picture and no video."""
