# @package _global_
# Trained weights of either kind on your own images. Give it data.path=DATASET and init_from=MODEL.
defaults:
  - folder
  - override /model: null
  - _self_

name: finetune

optim:
  lr_scale: 0.3
trainer:
  max_steps: 1000
callbacks:
  tau: null
  eta: null
  resurrection:
    until: 700
