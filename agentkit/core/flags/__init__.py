"""Flags: facts about a task's work that deserve a look, each with its evidence."""
