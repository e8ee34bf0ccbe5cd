"""Times every kind of layer under every scheme."""
