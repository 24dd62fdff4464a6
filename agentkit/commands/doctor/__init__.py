"""`doctor`: find what would go wrong in a run. `examine.py` lists the examinations."""
