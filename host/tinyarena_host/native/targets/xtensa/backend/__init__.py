"""The back end for Xtensa, which LLVM's Python binding lacks.

lowering    the intermediate form to operations on 32-bit words, with small functions inlined
ssa         each register gets one definition, and later loses it again
optimising  folding, shared subexpressions, loop invariants and dead code
selection   the CPU's own instructions
allocation  registers and stack slots
emission    frames, calls and the expansion of compound operations
"""
