"""The live kernel: running code in it, looking at its data, and talking to its front end."""
