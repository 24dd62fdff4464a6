"""The benchmarks. `./dev bench [NAME...]` runs them, and docs/benchmarks.md has the results.

Each module here with a `main()` is a benchmark, and the first line of its docstring is its title.
If `main()` returns `Figure`s, they are listed in the final summary. `harness.py` makes sample
repositories and compares contenders.
"""
