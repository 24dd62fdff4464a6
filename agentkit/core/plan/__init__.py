"""Tasks, the order among them, and the scheduler."""
