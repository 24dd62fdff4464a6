"""`python -m agentkit`, which is the same as the `agentkit` command."""

from agentkit.cli.main import main

main()
