"""From a Plan to loops, Python source and machine code."""
