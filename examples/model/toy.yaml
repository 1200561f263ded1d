kind: examples.toy.ToyModel
canvas: 32
grid: 8
leaf: 16
encoder: google-t5/t5-small
emb_dim: 512
max_tokens: 64

nonterminals: 8
rules: 8
colours: 16
