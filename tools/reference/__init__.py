"""The manual's reference pages, which are made from the code."""
