"""Prints a function of as many independent sums as its argument says."""

import sys

TYPE = "tensor<2x3x4x5xf32>"
numbers = range(int(sys.argv[1]))
types = ", ".join(TYPE for _ in numbers)
arguments = ", ".join(f"%a{i}: {TYPE}, %b{i}: {TYPE}" for i in numbers)
print(f"func.func @main({arguments}) -> ({types}) {{")
for i in numbers:
    print(f"  %y{i} = arith.addf %a{i}, %b{i} : {TYPE}")
print("  return", ", ".join(f"%y{i}" for i in numbers), ":", types, "\n}")
