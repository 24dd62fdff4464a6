"""`run`: turn a request into a run, and start its supervisor."""
