"""Splitting the rows, fitting a model for each fold, and the results of those models."""
