"""Telling the agent from the person, where nobody has set up auth.

The agent runs on the same machine, so being on loopback proves nothing. The person has a key, of
which only a hash is kept, because the agent may well have a tool that reads files.
"""

import hashlib
import hmac
import secrets
from pathlib import Path

import click
from fastapi import Request

from agui_hitl.cli.terminal import Failed
from agui_hitl.core.errors import Forbidden, Unauthenticated
from agui_hitl.core.values import Caller, new_id
from agui_hitl.web.guard import is_loopback

AGENT = Caller("agent")
APPROVER = Caller("approver", roles=["operator"])


def private_folder() -> Path:
    """Where the proxy keeps its data: not in the working folder, which the agent's tools reach."""
    folder = Path(click.get_app_dir("agui-hitl"))
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Failed(f"Cannot make the folder {folder}: {error.strerror}.") from None
    return folder


class ApproverKey:
    """An auth dependency: `/mcp` is the agent's and needs nothing, and all else needs the key."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / "approver-key.sha256"

    def renew(self, only_if_missing: bool = False) -> str | None:
        """Make a key, and return it unless the one that exists was kept."""
        key, draft = secrets.token_urlsafe(24), self._file.with_suffix(f".{new_id()}")
        try:
            draft.write_text(_digest(key))
            # Either is atomic, so of two proxies that start together only one shows a key.
            if only_if_missing:
                self._file.hardlink_to(draft)
            else:
                draft.replace(self._file)
        except FileExistsError:
            return None
        except OSError as error:
            raise Failed(f"Cannot write {self._file}: {error.strerror}.") from None
        finally:
            draft.unlink(missing_ok=True)
        return key

    async def __call__(self, request: Request) -> Caller:
        headers = request.headers
        if request.scope["path"] == "/mcp":
            if "origin" in headers or not is_loopback(headers.get("host", "")):
                message = "Without auth, /mcp serves only programs on this machine, and no page."
                raise Forbidden(message, code="origin_not_allowed")
            return AGENT
        scheme, _, key = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(_digest(key), self._stored()):
            raise Unauthenticated("This needs the approver's key. A person has it.")
        return APPROVER

    def _stored(self) -> str:
        """It is read each time, so that a new key ends the old one in every proxy that runs."""
        try:
            return self._file.read_text("ascii")
        except (OSError, ValueError):
            return ""


def _digest(key: str) -> str:
    return hashlib.sha256(key.strip().encode()).hexdigest()
