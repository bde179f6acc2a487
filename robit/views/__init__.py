"""Previews and reports."""
