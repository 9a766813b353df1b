"""Measures agui-hitl beside other AG-UI servers. docs/performance.md has the method."""
