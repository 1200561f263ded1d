"""The sweep, the emission and a whole training step against the baseline, and `Derivations`."""

import sys

from benchmarks.all import main

if __name__ == "__main__":
    main(["kernels", "derivations", *sys.argv[1:]])
