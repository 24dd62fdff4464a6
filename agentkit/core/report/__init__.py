"""Read what a worker says about its turn: the report, review findings and patches."""
