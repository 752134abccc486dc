"""Other libraries' classifiers as binary learners: all that the models know of scikit-learn."""
