# Keys that every command has.
output: null  # default: a folder under runs/, named by the overrides
cache: null   # default: $HLF_CACHE, else ~/.cache/hlf
device: auto  # auto, cpu, cuda or cuda:1
seed: 0

# hlf keeps its own record of a run, so Hydra writes nothing but a sweep's launcher files.
hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${output}/.launcher
    subdir: .
  job:
    chdir: false
