"""The read-only page and API."""
