"""Counts contractions and convolutions in printed IR, without the compiler's matchers."""

import re

_NAMED = re.compile(
    r'= "?(?:linalg\.(?:\w*conv_\w+|\w*matmul\w*|\w*matvec|\w*vecmat|\w*mmt4d|dot|contract)'
    r"|tosa\.(?:\w*conv[23]d|matmul))\b"
)
_LOOP = re.compile(r"\b(?:affine|scf)\.for\b")
_OPERATION = re.compile(r"(%[\w.]+) = ([\w.]+) (.*)")
_VALUE = re.compile(r"%[\w.]+")
_MULTIPLICATIONS = ("arith.mulf", "arith.muli")
_ADDITIONS = ("arith.addf", "arith.addi")


def count_tensor_products(text: str) -> int:
    """Counts the named ops, and the generics that sum the product of two different values."""
    lines = text.splitlines()
    named = sum(bool(_NAMED.search(line)) for line in lines)
    return named + sum(
        _multiplies_and_adds(_region(lines, start))
        for start, line in enumerate(lines)
        if "linalg.generic" in line and '"reduction"' in line
    )


def count_memref_products(text: str) -> int:
    """Counts the innermost loops that load from a memref and sum a product."""
    lines = text.splitlines()
    bodies = (_region(lines, start) for start, line in enumerate(lines) if _LOOP.search(line))
    return sum(
        _multiplies_and_adds(body)
        for body in bodies
        if any(".load " in line for line in body) and not any(map(_LOOP.search, body))
    )


def _region(lines: list[str], start: int) -> list[str]:
    """Returns the lines up to the brace that closes the op at `start`."""
    closing = " " * (len(lines[start]) - len(lines[start].lstrip())) + "}"
    end = next(i for i in range(start + 1, len(lines)) if lines[i].startswith(closing))
    return lines[start + 1 : end]


def _multiplies_and_adds(body: list[str]) -> bool:
    products: set[str] = set()
    for match in filter(None, map(_OPERATION.search, body)):
        result, name, operands = match[1], match[2], set(_VALUE.findall(match[3]))
        if name in ("vector.fma", "math.fma") or (name in _ADDITIONS and products & operands):
            return True
        if name in _MULTIPLICATIONS and len(operands) == 2:
            products.add(result)
    return False
