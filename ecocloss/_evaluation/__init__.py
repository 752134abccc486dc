"""Class scores to labels, margins and weighted losses."""
