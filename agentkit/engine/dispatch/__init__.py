"""One attempt at one task: its records, its workspace, its snapshots and its envelopes."""
