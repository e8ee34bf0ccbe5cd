"""Measures QGraph beside its peers."""
