"""The SQL that creates the ledger's tables.

Each `record` column holds a record as JSON. The other columns exist for look-ups.
"""

VERSION = 2
"""Stored as SQLite's `user_version`. `migration` upgrades a ledger of an earlier version."""

TASKS = (
    """CREATE TABLE tasks (
        seq INTEGER PRIMARY KEY, run TEXT, id TEXT, target BLOB, scope BLOB, key TEXT,
        is_current INTEGER, state TEXT, record BLOB, UNIQUE (run, id)
    )""",
    # The database itself refuses a second current record for a task.
    "CREATE UNIQUE INDEX current_tasks ON tasks (target, scope, key) WHERE is_current",
    "CREATE INDEX tasks_by_id ON tasks (id COLLATE NOCASE)",
)

TABLES = (
    "CREATE TABLE run_records (seq INTEGER PRIMARY KEY, id TEXT UNIQUE, record BLOB, woken REAL)",
    *TASKS,
    "CREATE TABLE dispatches (id TEXT PRIMARY KEY, record BLOB)",
    "CREATE TABLE keys (key TEXT PRIMARY KEY, run TEXT)",
    "CREATE TABLE cooldowns (account TEXT PRIMARY KEY, record BLOB)",
    "CREATE TABLE events (seq INTEGER PRIMARY KEY, run TEXT, record BLOB)",
    "CREATE INDEX events_by_run ON events (run, seq)",
)
