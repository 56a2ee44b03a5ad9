"""The only way that services talk: NATS, with JetStream for what must be replayed."""
