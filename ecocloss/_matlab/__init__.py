"""Models that MATLAB saved: reading the file, finding the classifiers in it, and making ours from them."""
