"""What one launch of the server was asked to do."""

import ipaddress
import os
import secrets
from dataclasses import dataclass, field

LOOPBACK = "127.0.0.1"


def _token() -> str:
    return os.environ.get("GRAPH_INSPECTOR_TOKEN") or secrets.token_urlsafe(24)


@dataclass
class Settings:
    target: str = ""
    db: str = ""  # empty for the workspace
    python: str = ""
    read_only: bool = False
    address: str = LOOPBACK
    open_browser: bool = False
    token: str = field(default_factory=_token)

    @property
    def is_local(self) -> bool:
        return is_loopback(self.address)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


# The `open` command fills this in before the server starts in the same process. It is not passed through the
# environment, where a database password would reach every child process.
settings = Settings()
