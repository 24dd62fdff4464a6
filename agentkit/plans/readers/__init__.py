"""A module for each plan format that `formats.py` lists, and what only that format needs."""
