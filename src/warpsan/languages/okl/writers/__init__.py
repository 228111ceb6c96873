"""OKL, written out in other languages."""
