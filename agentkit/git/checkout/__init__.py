"""The user's checkout: move its branch (`target.py`), and protect its work (`backup.py`)."""
