"""Renders the views as charts and pages."""
