"""Ready-made authentication for `Service(auth=...)`: API keys, JWTs and single sign-on."""

from agui_hitl.approvals.access import LOCAL as LOCAL
from agui_hitl.auth.api_keys import ApiKeys
from agui_hitl.auth.oidc import OIDC
from agui_hitl.auth.tokens import JWT

# Programs import these from here too, beside the classes that use them.
from agui_hitl.core.errors import Unauthenticated as Unauthenticated
from agui_hitl.core.errors import Unavailable as Unavailable
from agui_hitl.core.values import Caller as Caller

__all__ = ["JWT", "OIDC", "ApiKeys"]
