"""What pays for a worker's requests: a login, an API key or a cloud account."""
