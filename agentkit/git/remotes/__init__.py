"""Other repositories: remotes, GitHub and bundles."""
