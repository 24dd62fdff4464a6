"""One repository: its settings, accounts and ledger, and look-ups in them. Start at `project`."""
