"""Jobs that chain the stages."""
