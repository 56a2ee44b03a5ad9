"""What a dry run found."""

from dataclasses import dataclass
from typing import Self

from gatewright.kube.errors import ApiError, Forbidden
from gatewright.model.errors import GatewrightError
from gatewright.model.istio.release import Pin
from gatewright.model.objects import Json
from gatewright.model.privacy.redact import redact

NAMED = 5


class ValuesRefused(GatewrightError):
    pass


@dataclass(frozen=True)
class Trial:
    refusals: tuple[str, ...] = ()  # what is wrong with the values
    denials: tuple[str, ...] = ()  # the release's objects that a policy or a quota denies
    untried: tuple[str, ...] = ()  # what this account has no right to try
    objects: tuple[Json, ...] = ()
    pins: tuple[Pin, ...] = ()  # the pins with which Helm rendered `objects`

    def passed(self) -> Self:
        if self.refusals:
            raise ValuesRefused(" ".join(self.refusals[:NAMED]), "Nothing is changed until that is mended.")
        if self.denials:
            raise GatewrightError(" ".join(self.denials[:NAMED]))
        return self


def lacks_the_right(error: ApiError) -> bool:
    return isinstance(error, Forbidden) and (" cannot " in error.cause or "attempting to grant" in error.cause)


def is_denial(error: ApiError) -> bool:
    """Whether admission control denied the request. A policy can answer with any status code."""
    return isinstance(error, Forbidden) or any(
        words in error.cause for words in ("denied request", "denied the request")
    )


def is_malformed(error: ApiError) -> bool:
    """Whether the object itself is invalid.

    The API server answers 500 when it cannot decode a patch, so the text is checked too.
    """
    undecodable = any(
        words in error.cause for words in ("typed patch object", "unmarshal", "unable to convert", "merge key")
    )
    return not is_denial(error) and (error.status in (400, 422) or undecodable)


def cause_of(error: ApiError) -> str:
    """The error's cause, without the copy of the whole object that comes back with a refused patch."""
    cause = error.cause.removeprefix(f"the API server answered {error.status}: ")
    if 'patch: Invalid value: "' in cause:
        cause = cause.rpartition('}": ')[2] or cause.rpartition(']": ')[2]
    return redact(cause).strip().rstrip(".")[:600]
