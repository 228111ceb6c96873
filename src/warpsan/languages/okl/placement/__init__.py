"""Places barriers in OKL, to translate it, to prove it and to repair it."""
