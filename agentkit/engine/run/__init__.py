"""What all tasks of a run share: settings, the brief, the budget, the landing queue and status."""
