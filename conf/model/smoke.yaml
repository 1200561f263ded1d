defaults:
  - main64
  - _self_

encoder: google-t5/t5-small
emb_dim: 512
symbols: 128
rank: 16
texels: 32
width: 128
heads: 8
