"""The one reader of C++, its dialects and Python: tree-sitter.

Loading it takes longer than a warm check may, so a check asks its questions through `text.remembered`.
"""
