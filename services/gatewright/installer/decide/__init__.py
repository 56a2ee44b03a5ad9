"""From facts to a plan, with no I/O. `plan.plan` is the way in."""
