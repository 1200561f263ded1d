# @package _global_
# main64 in miniature, for a CPU. Every schedule is a share of trainer.max_steps.
defaults:
  - main64
  - override /model: mini64
  - _self_

name: mini64

data:
  batch_size: 4
  val_size: 96
  curriculum:
    - {start: 0, tiers: [0.55, 0.35, 0.10, 0.00]}
    - {start: "${of_run:0.1}", tiers: [0.25, 0.35, 0.30, 0.10]}
    - {start: "${of_run:0.3,2}", tiers: [0.10, 0.30, 0.40, 0.20]}
objective:
  # A hinge reads one batch, and four images cannot use every texel and symbol.
  texel_hinge: 0.0
  symbol_hinge: 0.0
  bf16_networks: false
optim:
  lr_tables: 2.0e-2
  lr_networks: 2.0e-3
  warmup_steps: ${of_run:0.01}
  decay_steps: ${of_run:1}
  final_share: 0.05
trainer:
  max_steps: 6000
checkpoint:
  every: ${of_run:0.05}
callbacks:
  tau:
    steps: ${of_run:0.25}
  eta:
    every: ${of_run:0.01}
    anneal_from: ${of_run:0.9}
    anneal_steps: ${of_run:0.1}
  resurrection:
    every: ${of_run:0.01,60}  # a revived texel needs some images in which to prove itself
    until: ${of_run:0.9}
  health:
    every: ${of_run:0.1}
  validation:
    every: ${of_run:0.1}
    strict_samples: 8
  grids:
    every: ${of_run:0.2}
