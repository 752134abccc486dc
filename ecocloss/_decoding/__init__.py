"""Coding matrices, and binary scores to class scores."""
