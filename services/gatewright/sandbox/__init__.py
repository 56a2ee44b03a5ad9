"""A local control plane, NATS and the services, for trying Gatewright and for testing it."""
