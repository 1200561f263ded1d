"""SPRIG v0.1 as its specification reads, in plain torch: what every speed-up is measured against.

It shares only the lattice's index tables and the tree type with the package. It keeps the
specification's approximations (a midpoint rule in the tails, a floored log-matmul), so it agrees
with the package on soft rules and wide logistics only.
"""
