# @package _global_
# Trained weights of any kind on your own images. Give it data.path=DATASET and init_from=MODEL.
# With a trainer.max_time, it trains for just that long, and its schedules follow the clock.
defaults:
  - folder
  - override /model: null
  - _self_

name: finetune

optim:
  lr_tables: null  # the model's own
  lr_networks: null
  lr_scale: 0.3
  decay_steps: ${if_set:${trainer.max_time},null,${trainer.max_steps}}
trainer:
  max_steps: ${if_set:${trainer.max_time},-1,1000}
callbacks:
  tau: null
  eta: null
  resurrection:
    until: 700
  clock:
    _target_: sprig.callbacks.clock.Clock
  discovery:
    _target_: sprig.callbacks.discovery.Discovery
