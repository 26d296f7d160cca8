# Spyrou, section 5. The paper gives no sizes; these were chosen on validation data.
_target_: mlp
hidden: 64  # or several layers, such as [128,64]
dropout: 0.3
negatives_per_positive: ${sampling.negatives_per_positive}
trainer: ${trainer}
