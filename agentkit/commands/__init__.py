"""What a user can do, in one file for each action. Nothing here prints or asks.

A command's options and output are in the file of the same name in `cli/commands/`. Commands that
only read one thing, such as `status`, `tasks` and `config`, have no file here: they call the
code that owns it.
"""
