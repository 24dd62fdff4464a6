"""The steps of a race: open it, check each entrant, and choose one."""
