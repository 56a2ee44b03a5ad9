"""Lists and watches one group of kinds, and publishes what changed. It never writes to a cluster."""
