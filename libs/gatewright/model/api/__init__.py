"""Gatewright's own objects and marks, as a cluster stores them."""
