# A dataset from `sprig data import`.
defaults:
  - scenes
  - _self_

path: ""  # must be given; Hydra would merge "???" into the null that means generated scenes
curriculum: null
