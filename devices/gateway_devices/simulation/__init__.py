"""What the simulated devices measure: pure functions of a time and a seed, with no I/O."""
