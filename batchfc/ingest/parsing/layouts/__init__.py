"""The shapes that a table can have."""
