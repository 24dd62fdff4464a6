"""The SQL that creates the ledger's tables.

Each `record` column holds a record as JSON. The other columns exist for look-ups.
"""

VERSION = 2
"""Stored as SQLite's `user_version`. `migration` upgrades a ledger of an earlier version."""

UNFINISHED = "is_current AND state NOT IN ('landed', 'done')"
UNACCEPTED = """state IN ('landed', 'done')
    AND instr(record, CAST('"dispatches":' AS BLOB))
    AND NOT instr(record, CAST('"accepted":' AS BLOB))"""
"""A record has these keys only if they are set, so most records need not be decoded."""

TASKS = (
    """CREATE TABLE tasks (
        seq INTEGER PRIMARY KEY, run TEXT, id TEXT, target BLOB, scope BLOB, key TEXT,
        is_current INTEGER, state TEXT, record BLOB, UNIQUE (run, id)
    )""",
    # The database itself refuses a second current record for a task.
    "CREATE UNIQUE INDEX current_tasks ON tasks (target, scope, key) WHERE is_current",
    "CREATE INDEX tasks_by_id ON tasks (id COLLATE NOCASE)",
    # SQLite uses each of these only for a query that repeats its condition.
    f"CREATE INDEX unfinished_tasks ON tasks (seq) WHERE {UNFINISHED}",
    f"CREATE INDEX unaccepted_tasks ON tasks (seq, scope) WHERE {UNACCEPTED}",
    "CREATE INDEX landed_tasks ON tasks (scope, target) WHERE state = 'landed'",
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
