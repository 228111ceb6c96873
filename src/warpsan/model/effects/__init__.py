"""What each instruction does to memory, and whom it synchronises with."""
