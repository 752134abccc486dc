"""Linear SVMs and logistic regression."""
