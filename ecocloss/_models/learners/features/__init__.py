"""Linear learners on random features, which approximate a Gaussian kernel."""
