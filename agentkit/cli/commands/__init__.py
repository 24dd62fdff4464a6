"""One file for each command or group of commands.

`NAME.py` defines `NAME`: a function, or a `Group` of them. Its docstring is its `--help` text.
To add a command, create that file and list the name in `COMMAND_GROUPS` in `cli/app.py`.

`--help` and shell completion import every file here. So reach the rest of agentkit through
`api`, which is lazy, or import it inside the function.
"""
