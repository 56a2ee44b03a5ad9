"""The support bundle: collecting it, hiding its secrets, its file format, and planning from it."""
