"""`map`: the most probable image."""
