"""The host names that each cluster exposes, where they point, and what declares them."""
