# Gradient descent for detector=mlp. The values were chosen on validation data.
_target_: hlf.models.mlp.Schedule
max_epochs: 60
patience: 8
batch_size: 64
learning_rate: 0.003
weight_decay: 0.1
