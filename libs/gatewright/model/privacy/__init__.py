"""What must never show in a message, a log or a bundle."""
