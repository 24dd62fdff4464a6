"""Work out the trees that have a task's code, and the judge as the target has it."""
