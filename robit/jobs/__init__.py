"""Whole-dataset work: plan, run, record and verify."""
