"""The binary learners of an ECOC model: a folder for each kind, and what all kinds share."""
