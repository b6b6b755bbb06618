"""Random checkpoints in the official layouts, for tests, benchmarks and `legato random-checkpoint`."""
