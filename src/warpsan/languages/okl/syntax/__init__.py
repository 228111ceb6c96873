"""OKL, the kernel language of OCCA: read, validated, and written out in other languages."""
