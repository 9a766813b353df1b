"""The thread and its rules. Nothing here does I/O or reads a clock."""
