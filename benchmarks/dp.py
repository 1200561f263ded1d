"""The sweep, the emission and a whole training step against the plain baseline."""

import sys

from benchmarks.all import main

if __name__ == "__main__":
    main(["kernels", *sys.argv[1:]])
