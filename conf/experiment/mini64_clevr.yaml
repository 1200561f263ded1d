# @package _global_
# clevr_ft at mini64's scale. Give it data.path=DATASET and init_from=RUN.
defaults:
  - mini64
  - override /model: null
  - override /data: clevr
  - _self_

name: mini64_clevr

data:
  batch_size: 5  # one of them a replayed scene
  curriculum: null
optim:
  lr_scale: 0.3
trainer:
  max_steps: 300
callbacks:
  tau: null
  eta:
    every: ${of_run:0.05}
    anneal_from: ${of_run:0.5}
    anneal_steps: ${of_run:0.5}
  resurrection:
    every: ${of_run:0.05,60}
    until: ${of_run:0.5}
  validation:
    every: ${of_run:0.25}
    first_batches: null
  grids:
    every: ${of_run:1}
