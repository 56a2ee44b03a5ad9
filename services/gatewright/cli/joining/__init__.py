"""Adds a hosted cluster: its account there, and its Secret and Installation here."""
