"""Git hooks: installing agentkit's, and running the user's."""
