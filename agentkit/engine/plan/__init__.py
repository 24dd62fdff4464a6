"""The user's plan as a run sees it: where it is, what is done, and ticking it."""
