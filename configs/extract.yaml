# hlf extract data.path=photos/labels.csv experiment=karlsruhe shard=0 shards=8
defaults:
  - train
  - _self_

shard: 0
shards: 1
