"""The ledger: runs, tasks, dispatches and events, stored in SQLite.

`records` defines what is stored, and `ledger` reads and writes it. A task's state changes only in
`transitions`.
"""
