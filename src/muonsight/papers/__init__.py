"""The two papers, reproduced."""
