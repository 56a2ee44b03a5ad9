"""Events, reports, names and settings. Nothing here does I/O."""
