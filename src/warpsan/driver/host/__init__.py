"""The program's side, as the checker sees it: its files, its mappings, and its threads' memory."""
