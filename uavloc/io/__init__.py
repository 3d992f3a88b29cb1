"""Reading and writing: atomic files, text, YAML, arrays and tables."""
