from tests.company.conftest import hours_pass, stack

__all__ = ["hours_pass", "stack"]
