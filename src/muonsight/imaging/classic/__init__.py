"""The field's established methods: those that take one pass, and `mlsd`."""
