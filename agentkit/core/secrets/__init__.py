"""Find and mask secrets.

Start at `masker`, which masks text, and `scan`, which finds the secrets that a diff adds. Both use
`rules` for known formats, and one general rule for the rest: `literals` finds random text,
`statements` and `context` find its name, and `names` grades that name.
"""
