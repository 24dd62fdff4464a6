"""The dashboard: one page on loopback, and the JSON API that the page reads."""
