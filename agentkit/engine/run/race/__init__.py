"""A race as the whole run sees it: its records, its status, and what it waits for."""
