"""wgmma.mma_async: its forms, and the code that multiplies for each."""
