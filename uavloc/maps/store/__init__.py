"""The built map: its files, and reading them."""
