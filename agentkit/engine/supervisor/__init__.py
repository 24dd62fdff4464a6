"""The process that drives one run: it starts tasks and collects their results."""
