"""Links into the inbox, for people who hear of a request somewhere else."""

from urllib.parse import urlsplit


def check_public_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_plain = not (parts.query or parts.fragment or parts.username) and url.isprintable()
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and is_plain:
            return
    except (AttributeError, TypeError, ValueError):
        pass
    raise ValueError("public_url must look like https://host/prefix, with no query or login.")


def inbox_link(public_url: str, approval_id: str | None = None) -> str:
    """The address of the inbox, or of one request in it."""
    inbox = f"{public_url.rstrip('/')}/inbox"
    return inbox if approval_id is None else f"{inbox}#pending/{approval_id}"
