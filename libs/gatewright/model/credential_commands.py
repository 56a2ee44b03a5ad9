"""The commands that a hosted cluster's kubeconfig may run for its credentials."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from gatewright.model.fields import worded

# What `*` stands for. It cannot make a flag, a path or a URL, nor end a host name.
_WORD = "[A-Za-z0-9_][A-Za-z0-9_.-]*"
_Server = Annotated[
    str,
    StringConstraints(pattern=r"^https://(\*(\.[\w-]+)+\.[a-zA-Z][\w-]*(:\d+)?|[^*/@]+)(/.*)?$"),
    worded("must read https://HOST or https://*.DOMAIN, with the port and path that the kubeconfig has"),
]


class CredentialCommand(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    command: Annotated[str, StringConstraints(pattern="^/"), worded("must be an absolute path")]
    args: Annotated[tuple[str, ...], BeforeValidator(lambda args: args.split() if isinstance(args, str) else args)] = ()
    env: dict[str, str] = {}
    servers: tuple[_Server, ...] = Field(min_length=1)

    def allows(self, program: str, args: Sequence[str], env: Mapping[str, str], server: str) -> bool:
        """`program` only chooses among the entries, by its last part."""
        return (
            program.rpartition("/")[2] == self.command.rpartition("/")[2]
            and len(args) == len(self.args)
            and all(map(_matches, self.args, args))
            and all(name in self.env and _matches(self.env[name], value) for name, value in env.items())
            and any(_matches(each.rstrip("/").lower(), server.lower()) for each in self.servers)
        )


def entry_for(program: str, args: Sequence[str], env: Mapping[str, str], server: str) -> dict[str, object]:
    """One that would allow this. Values are left out, since one may be a secret."""
    patterns = []
    for before, arg in zip(["", *args], args, strict=False):
        is_value = before.startswith("-") and "=" not in before
        word = re.match("--[a-z-]+(=|$)|-[a-zA-Z]$" + ("" if is_value else "|[a-z][a-z-]*$"), arg)
        patterns.append((shown := word[0] if word else "") + re.sub(_WORD, "*", arg.removeprefix(shown)))
    variables = {name: re.sub(_WORD, "*", value) for name, value in env.items()}
    entry = {"command": f"/PATH/TO/{program.rpartition('/')[2]}", "args": patterns, "env": variables}
    return {key: value for key, value in entry.items() if value} | {"servers": [server]}


def _matches(pattern: str, text: str) -> bool:
    return bool(re.fullmatch(_WORD.join(map(re.escape, pattern.split("*"))), text))
