# @package _global_
# Gate G1: the smoke model overfits one image. The exit status is 1 if it does not.
defaults:
  - smoke
  - _self_

name: g1

data:
  limit: 1
  batch_size: 1
  workers: 0
  curriculum: null
  empty_share: 0.0
  validate_on: train
  val_size: 1
# One image has no use for most texels and symbols.
objective:
  texel_hinge: 0.0
  symbol_hinge: 0.0
optim:
  decay_steps: 1200
  final_share: 0.01  # 1e-4 and 1e-5, no lower than the rates at which main64 ends
trainer:
  max_steps: 2000
  log_every_n_steps: 100
checkpoint:
  every: 500
callbacks:
  eta: null
  resurrection: null
  health: null
  validation:
    every: 500
    strict_samples: 0
  grids:
    every: 2000
  gate:
    _target_: sprig.callbacks.gates.OverfitOne
    max_bpd: 1.0
    stable_steps: 200
