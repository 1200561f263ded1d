# @package _global_
# Gate G2: the smoke model overfits 100 captioned images. The exit status is 1 if it does not.
defaults:
  - smoke
  - _self_

name: g2

data:
  limit: 100
  batch_size: 8
  workers: 0
  curriculum: null
  validate_on: train
  val_size: 100
optim:
  decay_steps: 600
trainer:
  max_steps: 600
  log_every_n_steps: 50
checkpoint:
  every: 200
callbacks:
  eta:
    anneal_from: 300
    anneal_steps: 100
  resurrection:
    until: 400
  health:
    every: 200
  validation:
    every: 300
    strict_samples: 0
  grids:
    every: 600
  gate:
    _target_: sprig.callbacks.gates.OverfitHundred
    min_gain: 0.0
    min_alive: 0.5
