# @package _global_
# The second stage of the released v0.1 run, which stresses objects. Give it init_from=RUN.
defaults:
  - main64
  - override /model: null
  - _self_

name: main64_objects
seed: 1  # other scenes than those that the first stage began with

data:
  curriculum: null
  object_weight: 12
objective:
  texel_hinge: 0.5
optim:
  lr_scale: 0.5
trainer:
  max_steps: 50000
callbacks:
  tau: null
  eta:
    limit: 0.5
    anneal_from: 30000
  resurrection:
    until: 30000
    on_objects: true
  validation:
    first_batches: null
