"""The code that the JSON plan formats share: Task Master, Beads and Trellis."""
