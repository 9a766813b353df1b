"""The adapter for OpenAI and for the providers that copy its APIs.

`model` builds a request with `chat` or `responses`, sends it through `connection`, and gives the
streamed events back to the same module to read.
"""
