"""One file for each cluster that describes every API it serves."""
