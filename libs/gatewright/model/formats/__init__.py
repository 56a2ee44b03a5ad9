"""Formats and conventions of Kubernetes, the Gateway API and OLM."""
