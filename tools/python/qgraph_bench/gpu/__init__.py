"""Whole models, compiled on one machine and timed beside PyTorch on another that has a GPU."""
