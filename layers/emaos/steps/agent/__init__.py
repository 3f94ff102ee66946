"""The roles that call a model: executor, planner and critic."""
