# The defaults are main64's rates and schedules. An experiment overrides them: +experiment=NAME.
defaults:
  - _self_
  - model: main64
  - data: scenes
  - trainer: default
  - logger: wandb
  - callbacks: main64

name: main64
run_dir: runs/${name}
init_from: null  # a run folder, a checkpoint, an export, or "shipped"
frozen: null  # a list of the model's parts that do not train; with init_from, the rest may differ
seed: 0

objective:
  texel_hinge: 1.0  # weights of the under-use hinges
  symbol_hinge: 0.5
  bf16_networks: false  # the caption networks only, and only in the training loss

optim:
  lr_tables: 3.0e-4
  lr_networks: 1.0e-4
  lr_scale: 1.0
  betas: [0.9, 0.95]
  eps: 1.0e-8
  weight_decay: 0.0
  clip_norm: 1.0  # null: no clipping
  warmup_steps: 2000
  decay_steps: 250000  # where the cosine ends; null: a constant rate
  final_share: 0.1
  max_skipped_in_a_row: 5

checkpoint:
  every: 1000
  keep: 3
