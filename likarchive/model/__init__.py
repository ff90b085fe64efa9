"""Parameters, maps and archives: immutable, valid once built, no I/O."""
