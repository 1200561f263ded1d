# @package _global_
# The last part of the shipped model's recipe: the lossy view, for a trained words64.
# Give it init_from=MODEL and data.path=PHOTOGRAPHS.
defaults:
  - override /model: lossy64
  - override /data: folder
  - override /callbacks: common
  - _self_

name: lossy64
frozen: [rules, reader, lexicon, ground, smooth, figures, body_logits, attribute_logits]

data:
  batch_size: 32
  replay: 0.0625
  val_size: 32
objective:
  lossy: true
  bf16_networks: true
optim:
  lr_networks: 5.0e-3
  betas: [0.9, 0.98]
  clip_norm: 5000.0
  warmup_steps: 20
  decay_steps: ${trainer.max_steps}
  final_share: 0.01
trainer:
  max_steps: 8000
  log_every_n_steps: 200
callbacks:
  validation:
    every: 4000
  grids: null
