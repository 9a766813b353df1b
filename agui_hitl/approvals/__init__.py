"""The approval: its rules, its request, who may decide it, and how it is shown. No I/O."""
