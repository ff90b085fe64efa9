"""The command line: arguments to calls of public functions."""
