"""Turning what callers pass into checked arrays, labels and options."""
