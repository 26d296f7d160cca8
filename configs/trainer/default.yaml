# Gradient descent for detector=mlp. The values were chosen on validation data.
max_epochs: 60
patience: 10
batch_size: 128
learning_rate: 0.01
weight_decay: 0.3
# These go to Lightning's Trainer, and null leaves its default. Add any other with +trainer.NAME=.
precision: null
min_epochs: null
max_time: null
gradient_clip_val: null
accumulate_grad_batches: null
check_val_every_n_epoch: null
limit_train_batches: null
fast_dev_run: null
deterministic: null
detect_anomaly: null
profiler: null
