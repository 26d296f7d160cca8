# Gradient descent for detector=mlp. The values were chosen on validation data.
_target_: hlf.models.mlp.Schedule
max_epochs: 60
patience: 10
batch_size: 128
learning_rate: 0.01
weight_decay: 0.3
