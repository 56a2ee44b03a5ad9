"""Measurements of the real program on real servers. `docs/performance.md` describes them."""
