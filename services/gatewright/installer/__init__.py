"""Decides what should exist, and makes it so. A pass is `gather`, then the pure `decide`, then `act`."""
