# @package _global_
# The main run. Its rates, schedules and curriculum are the defaults.
name: main64

data:
  val_batch_size: 8
optim:
  eps: 1.0e-16  # after clipping, the rules' gradients are smaller than Adam's usual 1e-8
objective:
  bf16_networks: true
callbacks:
  validation:
    first_batches: 1  # untrained weights are not worth a long wait
