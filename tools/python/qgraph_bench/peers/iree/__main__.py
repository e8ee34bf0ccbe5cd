"""Installs IREE and hands over to tool.py. Needs only the standard library."""

import sys

from qgraph_export.errors import run_tool

from . import IREE

sys.exit(run_tool("iree", lambda: IREE.run(["-m", f"{__package__}.tool", *sys.argv[1:]])))
