"""The rules of a race, in which several entrants attempt one task."""
