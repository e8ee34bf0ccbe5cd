"""Writes linalg on tensors from NumPy-like calls, folding what is known and asserting the rest."""
