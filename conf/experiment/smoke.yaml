# @package _global_
# A small model for 200 steps, with every callback at work.
defaults:
  - override /model: smoke
  - override /callbacks: v01
  - _self_

name: smoke

data:
  batch_size: 32
  val_size: 64
optim:
  lr_tables: 1.0e-2
  lr_networks: 1.0e-3
  warmup_steps: 10
  decay_steps: 200
trainer:
  max_steps: 200
  log_every_n_steps: 10
checkpoint:
  every: 50
callbacks:
  tau:
    steps: 50
  eta:
    every: 50
    anneal_from: 150
    anneal_steps: 30
  resurrection:
    every: 50
    until: 150
  health:
    every: 50
  validation:
    every: 100
    strict_samples: 8
  grids:
    every: 100
