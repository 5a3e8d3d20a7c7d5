"""Running code and checks in the kernel, and capturing their output."""
