"""What the JSON plan formats share."""
