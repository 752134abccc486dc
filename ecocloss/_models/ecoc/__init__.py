"""Error-correcting output code models."""
