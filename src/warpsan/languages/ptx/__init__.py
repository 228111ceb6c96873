"""PTX, which needs no compiler."""
