"""The form that the passes work on."""
