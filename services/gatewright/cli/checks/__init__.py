"""The checks of `gatewright check`. Each reads a `Scene` and returns results; none writes to the cluster."""
