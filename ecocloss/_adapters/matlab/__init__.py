"""Models that MATLAB saved. mat-io reads the file; these modules map what it returns to our models."""
