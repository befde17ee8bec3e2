"""`semsense scan`: the signals in a recording."""
