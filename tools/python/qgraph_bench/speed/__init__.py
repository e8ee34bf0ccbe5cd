"""The parts of the benchmark that hold QGraph's speed to targets."""
