# @package _global_
defaults:
  - override /model: toy
  - override /callbacks: common
  - _self_

name: toy

data:
  curriculum: null
  batch_size: 16
  val_size: 32
optim:
  lr_tables: 5.0e-2
  lr_networks: 1.0e-2
  warmup_steps: 10
  decay_steps: 200
trainer:
  max_steps: 200
  log_every_n_steps: 20
