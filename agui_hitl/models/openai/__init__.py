"""The adapter for OpenAI and for the providers that copy its APIs."""
