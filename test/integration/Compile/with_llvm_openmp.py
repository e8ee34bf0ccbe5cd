"""Runs a command with LLVM's libraries, whose libgomp is LLVM's OpenMP, first on the path."""

import os
import sys

from support.upstream import llvm_libraries

os.execve(sys.argv[1], sys.argv[1:], {**os.environ, "LD_LIBRARY_PATH": str(llvm_libraries())})
