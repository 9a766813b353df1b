"""AG-UI in and out: reading a run request, and writing a thread as events and messages."""
