"""A black-box approval suite for any AG-UI endpoint. See docs/conformance.md.

Its wheel installs it as `agui_conformance`, so its modules import each other relatively.
"""
