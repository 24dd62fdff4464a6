"""Read what each agent CLI prints: its progress, its usage, and how its turn ended."""
