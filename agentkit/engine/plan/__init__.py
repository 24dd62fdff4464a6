"""The user's plan as a run sees it: where the plan is, which tasks are done, and ticking them.

Commands read the plan with `current_plan`. A supervisor follows it with `LivePlan`.
"""
