# bind64 with a caption network for free wording, over word vectors.
defaults:
  - bind64
  - _self_

encoder: words:sentence-transformers/all-MiniLM-L6-v2
reader: counts
width: 160
depth: 4  # layers of attention
noise_tokens: 0
