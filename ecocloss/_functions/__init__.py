"""The pure functions: arrays in, arrays out."""
