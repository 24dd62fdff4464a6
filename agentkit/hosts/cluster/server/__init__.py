"""A host's side of a cluster."""
