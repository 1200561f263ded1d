"""The picture model's ground network, fused for a CPU. There is no gradient.

Its definition, in `sprig.model.pictures`, is the reference. That runs in training and on a GPU.
"""

CLOSE = 12  # the neighbours that set the unit
LIMIT = 3  # units, towards which larger differences are squeezed
UNIFORM = 1e-5
TAIL = 1e4  # levels: at any scale, as good as no bound
# Smaller shares are raised to this, or their products would be subnormal numbers, which are slow.
NEGLIGIBLE = 1e-11
