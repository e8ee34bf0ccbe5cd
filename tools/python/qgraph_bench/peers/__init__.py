"""The other runtimes and quantizers that QGraph is measured beside."""
