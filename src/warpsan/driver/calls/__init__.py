"""The functions of CUDA's runtime and driver, by family. Where the two agree, one handler serves both."""
