# @package _global_
# Tests the machinery and not the model: milliseconds a step, and nothing to download.
defaults:
  - override /callbacks: v01
  - _self_

name: tiny

model:
  canvas: 32
  encoder: synthetic-16
  emb_dim: 16
  symbols: 8
  rank: 4
  texels: 8
  width: 16
  heads: 2
  atlas_width: 16
  blocks: 1
data:
  batch_size: 4
  workers: 0
  val_size: 4
  curriculum:
    - {start: 0, tiers: [1, 0, 0, 0]}
    - {start: 6, tiers: [0.2, 0.4, 0.4, 0]}
optim:
  lr_tables: 1.0e-2
  lr_networks: 3.0e-3
  warmup_steps: 4
  decay_steps: 1000
trainer:
  max_steps: 24
  log_every_n_steps: 1
checkpoint:
  every: 4
logger:
  mode: disabled
callbacks:
  tau:
    steps: 16
  eta:
    every: 4
    band: [1.0, 3.0]
  resurrection:
    every: 5
    below: 0.8
  health:
    every: 12
  validation:
    every: 12
    strict_samples: 0
  grids:
    every: 12
    prompts: [a red circle, a blue square]
