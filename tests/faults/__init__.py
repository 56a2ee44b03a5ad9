"""Faults done to the real services. `docs/reliability.md` describes them."""
