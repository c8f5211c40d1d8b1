"""The parts of the speed and accuracy benchmarks."""
