"""From what users name, files or a command, to the checks that they need."""
