"""The reader that all Markdown plan formats share."""
