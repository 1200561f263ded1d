# A dataset from `sprig data import`.
defaults:
  - scenes
  - _self_

path: ???
curriculum: null
