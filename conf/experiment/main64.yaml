# @package _global_
# The specified main run. Its optimiser, schedules and curriculum are the defaults.
name: main64

objective:
  bf16_networks: true
callbacks:
  validation:
    first_batches: 1  # untrained weights are not worth a long wait
