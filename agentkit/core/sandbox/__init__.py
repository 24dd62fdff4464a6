"""The sandbox's pure parts: its policy, the macOS profile, and reading denials from output."""
