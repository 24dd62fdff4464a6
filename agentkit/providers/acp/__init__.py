"""Providers for agents that speak the Agent Client Protocol (ACP).

A bridge process (`bridge`) runs the agent, speaks the protocol, and prints the simple events of
`wire`. Only the bridge imports the protocol's library, which is slow to load.
"""
