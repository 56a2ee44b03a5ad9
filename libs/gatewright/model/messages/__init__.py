"""What the services say to each other on the bus."""
