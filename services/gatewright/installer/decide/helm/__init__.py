"""Helm mode: the CRDs, the release and its repair. `mode.py` is the way in."""
