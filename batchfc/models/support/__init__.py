"""Statistics that several models share."""
