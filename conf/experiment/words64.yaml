# @package _global_
# The second half of the shipped model's recipe: a new caption network for a trained bind64.
# Give it init_from=MODEL.
defaults:
  - override /model: words64
  - override /callbacks: common
  - _self_

name: words64
frozen: [rules, ground, smooth, figures, body_logits, attribute_logits]

data:
  paraphrases:
    scenes: 12000
    undrawable: 0.12  # of captions, which ask for what no scene holds
  curriculum: null
  batch_size: 96
  empty_share: 0.01
  val_size: 64
objective:
  gists: true
  refusal_weight: 2.0
  blur: 0.3
  bf16_networks: true
optim:
  lr_networks: 2.5e-3
  betas: [0.9, 0.98]
  weight_decay: 0.05
  clip_norm: 5.0
  warmup_steps: 100
  decay_steps: ${trainer.max_steps}
  final_share: 0.02
trainer:
  max_steps: 18000
  log_every_n_steps: 100
checkpoint:
  every: 500
callbacks:
  validation:
    every: 4000
  grids:
    every: 9000
