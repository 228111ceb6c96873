"""OCCA's kernel language: its syntax, its translations, and the placement of its barriers."""
