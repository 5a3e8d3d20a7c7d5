"""The session, and one function for each thing that a user can do.

The magics, the buttons, the Python API and the command only read input and call these.
"""
