"""Files that hold data alone, and so are safe to open. docs/saving.md describes them."""
