"""Install the drain hook in a provider's home, and remove it again without a trace.

A provider's `hook` property picks an installer: `own_file` if the CLI loads every file in a folder,
`settings_file` if its hooks are in the user's settings, or `codex`.
"""
