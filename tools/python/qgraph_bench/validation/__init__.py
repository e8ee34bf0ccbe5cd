"""Checks of QGraph against other tools and on models that others wrote."""
