"""Terms, conditions on them, and the solver that decides those."""
