"""`python -m qgraph_export`: the exporter, in an environment that has its requirements."""

import sys

from .commands import main

sys.exit(main(sys.argv[1:]))
