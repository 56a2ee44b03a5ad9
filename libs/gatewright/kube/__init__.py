"""A small Kubernetes client over plain dicts."""
