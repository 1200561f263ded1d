defaults:
  - smoke
  - _self_

symbols: 64
rank: 32
texels: 256
width: 32
heads: 2
blocks: 1
atlas_width: 16
