# @package _global_
# The specified CLEVR fine-tune. Give it data.path=DATASET and init_from=MODEL.
defaults:
  - main64
  - override /model: null
  - override /data: clevr
  - _self_

name: clevr_ft

optim:
  lr_scale: 0.3
  warmup_steps: 500
  decay_steps: 40000
trainer:
  max_steps: 40000
callbacks:
  tau: null
  eta:
    anneal_from: 20000
  resurrection:
    until: 20000
  validation:
    first_batches: null
