# hlf extract data.path=photos/labels.csv experiment=karlsruhe shard=0 shards=8
# hlf extract -m data.path=photos/labels.csv "shard=range(8)" shards=8 hydra/launcher=local
defaults:
  - train
  - _self_

shard: 0  # from 0 to shards - 1
shards: 1
