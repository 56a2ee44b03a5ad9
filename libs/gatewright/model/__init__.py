"""The types and pure functions that services share. Nothing here does I/O."""
