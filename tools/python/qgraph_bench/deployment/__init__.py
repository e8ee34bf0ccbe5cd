"""Calls a model that quant-compile has deployed, from C and from Python."""
