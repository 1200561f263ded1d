kind: bind
canvas: [64, 64]
grid: 8
leaf: 16
encoder: google-t5/t5-small
emb_dim: 512
max_tokens: 64

width: 128  # of the caption network
slots: 5  # objects that a caption can ask for
palette: 20  # ground colours
stencils: 20
patterns: 5
inks: 10
coverages: 9  # steps from bare to fully covered, for anti-aliased edges
shades: 6  # of an ink, in patterns
noise_tokens: 4  # the most random tokens on each side of a training caption; 0: no caption noise

# docs/binding.md measures the model without each of these.
anchored_slots: true
shape_gates: true
zones: true
enclosure: true
ground_copies: true
ink_copies: true
