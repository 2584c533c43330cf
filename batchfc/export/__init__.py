"""The stored results as tables, and as files."""
