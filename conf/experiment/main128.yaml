# @package _global_
# main64 on a 128×128 canvas, in four passes a step so that a pass holds as many pixels.
defaults:
  - main64
  - _self_

name: main128

model:
  canvas: 128
trainer:
  accumulate_grad_batches: 4
