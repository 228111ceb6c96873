"""PTX text to syntax."""
