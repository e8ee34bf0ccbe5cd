"""The parts of the benchmark that hold QGraph's speed to targets. See docs/reference/benchmarks.md."""
