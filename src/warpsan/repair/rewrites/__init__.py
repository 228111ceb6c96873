"""The edits to a source file that cure a finding, or open a place for a barrier."""
