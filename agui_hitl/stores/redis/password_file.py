"""A Redis password that changes, such as an IAM or Entra token that another program renews."""

import asyncio
from pathlib import Path

from redis.credentials import CredentialProvider
from redis.exceptions import ConnectionError as RedisConnectionError


class PasswordFile(CredentialProvider):
    """Reads the password anew for each connection."""

    def __init__(self, path: str, username: str | None) -> None:
        self._path = Path(path).absolute()
        self._username = username
        self.last_read: str | None = None

    def get_credentials(self) -> tuple[str] | tuple[str, str]:
        # These errors are of a kind that is retried, since the file may be in the midst of a
        # rewrite. They leave out the path, which may be a misplaced password.
        try:
            password = self._path.read_text(encoding="utf-8").strip("\r\n")
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", "it is not UTF-8")
            raise RedisConnectionError(f"password_file cannot be read: {cause}") from None
        if not password:
            raise RedisConnectionError("password_file is empty")
        self.last_read = password
        return (self._username, password) if self._username else (password,)

    async def get_credentials_async(self) -> tuple[str] | tuple[str, str]:
        return await asyncio.to_thread(self.get_credentials)
