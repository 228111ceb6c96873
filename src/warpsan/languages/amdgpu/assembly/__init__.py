"""From the text of AMDGPU assembly to a graph of what its instructions do."""
