"""Read what a worker says about its turn."""
