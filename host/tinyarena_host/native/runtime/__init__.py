"""What a CPU lacks an instruction for, written in the kernel subset. Only what a model's code calls is linked."""
