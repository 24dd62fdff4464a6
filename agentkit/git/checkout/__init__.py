"""The user's checkout: moving its branch, and protecting its uncommitted work."""
