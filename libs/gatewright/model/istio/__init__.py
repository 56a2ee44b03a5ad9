"""Istio's versions, its Helm release, and the istiods of others."""
