"""Reading imagery and terrain as users bring them."""
