"""Run tasks. Start at `supervisor/loop.py` for a run, and `steps/pipeline.py` for one attempt."""
