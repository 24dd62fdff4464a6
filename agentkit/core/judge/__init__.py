"""The judge: all that decides a check's outcome, except the product's code.

That is the tests, their fixtures, the runners' settings, and the scripts that a check goes through.
"""
