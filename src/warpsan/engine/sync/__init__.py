"""The handlers at which threads meet."""
