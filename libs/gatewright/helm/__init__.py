"""The chart store, and the only code that runs Helm."""
