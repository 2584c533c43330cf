"""The small tables that planners keep: overrides, exclusions, lifecycle ends and events."""
