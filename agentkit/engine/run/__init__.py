"""What all tasks of a run share: its settings, budget, landing queue and status."""
