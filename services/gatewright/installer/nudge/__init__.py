"""Makes each new istiod read its Gateways once more."""
