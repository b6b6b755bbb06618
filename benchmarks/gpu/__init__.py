"""One command that tests, measures and profiles a pipeline on a GPU machine."""
