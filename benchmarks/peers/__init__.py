"""Other tools on the reference problems. Each module is a script that prints a line of JSON."""
