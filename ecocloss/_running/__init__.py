"""Ways to push rows through a function: in blocks on threads, or in Dask chunks."""
