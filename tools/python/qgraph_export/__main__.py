"""`python -m qgraph_export`: the exporter, in an environment that has its requirements."""

import sys

from .arguments import parse_arguments
from .errors import run_tool
from .isolation import supervise


def _main() -> int:
    options = parse_arguments(sys.argv[1:])
    supervise(filter(None, (options.output, options.example_input, options.example_output)))
    from .commands import main

    return main(sys.argv[1:])


sys.exit(run_tool("quant-export", _main))
