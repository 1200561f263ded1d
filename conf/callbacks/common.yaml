# For any model. Callbacks run in this order, and NAME: null switches one off.
priming: null
colours: null
ema:
  _target_: sprig.callbacks.ema.Ema
  decay: 0.9999
tau: null
eta: null
resurrection: null
health: null
throughput:
  _target_: sprig.callbacks.throughput.Throughput
validation:
  _target_: sprig.callbacks.validation.Validation
  every: 2000
  strict_samples: 16  # of generated scenes only
  first_batches: null  # validated before the first step; null: all
grids:
  _target_: sprig.callbacks.grids.Grids
  every: 5000
  prompts: null  # a list of your own; null: held-out captions, or for scenes the prompt bank
  prompt: null  # for layout × material and the atlas
progress:
  _target_: sprig.callbacks.progress.ProgressBar
