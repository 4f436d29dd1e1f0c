"""Steps of kernels over buffers and constants: how they are built, and where everything lies in memory."""
