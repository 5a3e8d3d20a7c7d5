"""The live kernel: running code in it, describing it, and receiving clicks while it is busy."""
