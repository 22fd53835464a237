"""MuTEA's experiments."""
