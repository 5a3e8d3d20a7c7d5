"""The magics. Each reads its line and calls a function of app/."""
