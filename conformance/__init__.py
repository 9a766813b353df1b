"""A black-box approval suite for any AG-UI endpoint. See docs/conformance.md."""
