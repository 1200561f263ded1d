# @package _global_
# A small v0.1 model from scratch on your own images. Give it data.path=DATASET.
defaults:
  - override /model: smoke
  - override /data: folder
  - override /callbacks: v01
  - _self_

name: folder

data:
  batch_size: 16
  val_size: 64
optim:
  lr_tables: 3.0e-3
  lr_networks: 1.0e-3
  warmup_steps: 20
  decay_steps: ${trainer.max_steps}
trainer:
  max_steps: 2000
  log_every_n_steps: 10
checkpoint:
  every: 100
callbacks:
  tau:
    steps: 200
  eta:
    every: 100
    anneal_from: 1500
    anneal_steps: 200
  resurrection:
    every: 100
    until: 1500
  health:
    every: 500
  validation:
    every: 200
  grids:
    every: 500
