# Generated scenes. With no path and no pool they are made and embedded as the run goes.
path: null  # a dataset folder from `sprig data`, or one that v0.1 wrote
pool: null  # this many fixed scenes, embedded once and kept in the cache folder
limit: null  # train on only the first so many images
scene_seed: 0  # which scenes exist; the run's seed orders them

batch_size: 256  # of a whole step, over all ranks
workers: auto  # per rank: up to four beside a GPU, none on a CPU
curriculum:  # the weights of tiers 0 to 3; null: the training set's own mix
  - {start: 0, tiers: [0.55, 0.35, 0.10, 0.00]}
  - {start: 20000, tiers: [0.25, 0.35, 0.30, 0.10]}
  - {start: 60000, tiers: [0.10, 0.30, 0.40, 0.20]}
empty_share: 0.1  # of captions, replaced by the empty one
replay: 0.0  # of each batch, filled with generated scenes
object_weight: 1.0  # of the pixels of objects in the training loss

validate_on: val  # or train
val_size: 512
val_batch_size: 32
