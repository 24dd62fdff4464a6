"""The reader that all Markdown plan formats share.

Text becomes `blocks`, then an `outline`, then `task_items`, from which `reader` builds the tasks.
"""
