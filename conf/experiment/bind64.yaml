# @package _global_
# The first half of the shipped model's recipe; words64 is the second.
defaults:
  - override /model: bind64
  - override /callbacks: common
  - _self_

name: bind64

data:
  pool: 40000
  curriculum: null
  batch_size: 32
  val_size: 128
objective:  # it has no hinges
  texel_hinge: 0.0
  symbol_hinge: 0.0
optim:
  lr_tables: 5.0e-2
  lr_networks: 2.0e-3
  betas: [0.9, 0.98]
  clip_norm: 20.0
  warmup_steps: 50
  decay_steps: 2000
  final_share: 0.03
trainer:
  max_steps: 2000
  log_every_n_steps: 25
checkpoint:
  every: 250
callbacks:
  validation:
    every: 500
    first_batches: 1
  grids:
    every: 1000
