# @package _global_
# main64_objects at mini64's scale. Give it init_from=RUN.
defaults:
  - mini64
  - override /model: null
  - _self_

name: mini64_objects
seed: 1

data:
  curriculum: null
  object_weight: 12
optim:
  lr_scale: 0.5
  warmup_steps: ${of_run:0.04}
trainer:
  max_steps: 1000
callbacks:
  tau: null
  eta:
    every: ${of_run:0.04}
    anneal_from: ${of_run:0.6}
    anneal_steps: ${of_run:0.4}
  resurrection:
    every: ${of_run:0.04,100}
    until: ${of_run:0.6}
    on_objects: true
  validation:
    every: ${of_run:0.25}
    first_batches: null
  grids:
    every: ${of_run:0.5}
