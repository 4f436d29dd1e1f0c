"""The back end for the CPUs that LLVM knows."""
