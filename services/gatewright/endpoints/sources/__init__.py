"""Resolvers: each turns one object of a source kind into DNS records, with no I/O."""
