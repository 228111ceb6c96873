"""What orders two accesses, and the search for pairs that nothing orders."""
