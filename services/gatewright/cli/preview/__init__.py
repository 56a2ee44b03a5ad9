"""What `gatewright plan` shows: the installer's plan as changes to objects, and what those set off."""
