"""Runs a command that reads a wrong recipe from the named pipe `pipe`, and must fail."""

import os
import sys
import threading

from support.tools import refuse, write_recipe

os.mkfifo("pipe")
threading.Thread(target=write_recipe, args=["pipe", "sheme: A8W4"], daemon=True).start()
print(refuse(*sys.argv[1:], timeout=120))
