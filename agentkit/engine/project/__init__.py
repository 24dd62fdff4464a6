"""One repository: its settings, accounts and ledger, and finding things in them."""
