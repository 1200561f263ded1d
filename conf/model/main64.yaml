kind: v0.1
canvas: 64  # or [height, width]
grid: 8
leaf: 16
encoder: google-t5/t5-base
emb_dim: 768
max_tokens: 64
symbols: 1024
rank: 64
texels: 256
width: 384
heads: 6
blocks: 4
atlas_width: 256
