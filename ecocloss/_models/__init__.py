"""Fitted models: a block of predictors in, class scores out."""
