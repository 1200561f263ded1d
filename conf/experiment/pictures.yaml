# @package _global_
# The picture model on your own images, with or without captions. Give it data.path=DATASET.
# With a trainer.max_time, it trains for just that long, and its schedules follow the clock.
defaults:
  - override /model: pictures
  - override /data: folder
  - override /callbacks: common
  - _self_

name: pictures

data:
  batch_size: 32
  val_size: 64
objective:
  texel_hinge: 0.0  # it has no hinges
  symbol_hinge: 0.0
  bf16_networks: true
  pixels: 6144  # of a batch, from which the ground learns
optim:
  lr_tables: 3.0e-2
  lr_networks: 5.0e-3
  betas: [0.9, 0.98]
  clip_norm: 5000.0
  warmup_steps: 20
  decay_steps: ${if_set:${trainer.max_time},null,${trainer.max_steps}}
  final_share: 0.01
trainer:
  max_steps: ${if_set:${trainer.max_time},-1,20000}
  log_every_n_steps: 100
checkpoint:
  every: 1000
callbacks:
  clock:
    _target_: sprig.callbacks.clock.Clock
  discovery:
    _target_: sprig.callbacks.discovery.Discovery
    at: [0.04, 0.4]  # the shares of the run at which it searches for objects
  validation:
    every: 4000
  grids:
    every: 20000
