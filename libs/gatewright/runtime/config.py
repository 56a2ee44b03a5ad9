"""Loads settings: flags beat the environment, which beats the config file."""

import difflib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from gatewright.model.errors import GatewrightError
from gatewright.model.formats.yamltext import YamlError, load_one
from gatewright.model.objects import Json, merge
from gatewright.model.privacy.private_settings import private_in_settings, private_in_variables, public_names
from gatewright.model.privacy.redact import MASK, keep_private
from gatewright.model.settings import Settings

PREFIX = "GATEWRIGHT_"
MAX_FILE_BYTES = 1 << 20


class SettingsError(GatewrightError):
    pass


class _Variables(BaseSettings, Settings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, enable_decoding=False, env_ignore_empty=True)


def load_settings(
    flags: Mapping[str, Any] | None = None, config: Path | None = None, *, base: Json | None = None
) -> Settings:
    """A flag of None is unset. `base` lies under everything else, as the deployed settings do for `plan`.

    From here on, this process's messages hide what is private in them.
    """
    if config is None and os.environ.get(f"{PREFIX}CONFIG"):
        config = Path(os.environ[f"{PREFIX}CONFIG"])
    layers: list[tuple[str, Json]] = [
        ("{key} in the deployed settings", base or {}),
        ("{key} in " + str(config).replace("{", "{{").replace("}", "}}"), _read_file(config) if config else {}),
        ("RELEASE_VERSION", {"release_version": v} if (v := os.environ.get("RELEASE_VERSION")) else {}),
        (PREFIX + "{variable}", EnvSettingsSource(_Variables)()),
        ("--{flag}", {key: value for key, value in (flags or {}).items() if value is not None}),
    ]
    try:
        settings = Settings.model_validate(merge(*(values for _, values in layers)))
    except ValidationError as error:
        problems = [e for e in error.errors() if e["type"] != "default_factory_not_called"]
        raise SettingsError("; ".join(_explain(problem, layers) for problem in problems)) from None
    keep_private([*private_in_settings(settings), *private_in_variables(os.environ)], public_names(settings))
    return settings


def parse_config(text: str | bytes, origin: str) -> Json:
    """A config file's settings. A key with no value is unset, and dashes count as underscores."""
    try:
        values = load_one(text, unique_keys=True) or {}
    except YamlError as error:
        raise SettingsError(f"{origin}: {error.cause}") from None
    if not isinstance(values, dict):
        raise SettingsError(f"{origin} must be a map of settings, as in `istio_version: v1.30-latest`")
    return {str(key).replace("-", "_"): value for key, value in values.items() if value is not None}


def _read_file(path: Path) -> Json:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise SettingsError(f"cannot read the config file {path}: {error.strerror}") from None
    if len(text) > MAX_FILE_BYTES:
        raise SettingsError(f"the config file {path} is over the limit of 1 MiB")
    return parse_config(text, str(path))


def _explain(problem: Mapping[str, Any], layers: list[tuple[str, Json]]) -> str:
    """Names the setting as the user wrote it. The value is left out, since it may be a secret."""
    key, *within = map(str, problem["loc"])
    template = next((name for name, values in reversed(layers) if key in values), "{key}")
    where = template.format(key=key, variable=key.upper(), flag=key.replace("_", "-"))
    if problem["type"] == "extra_forbidden" and not within:
        close = difflib.get_close_matches(key, Settings.model_fields, n=1)
        return f"{where} is not a setting" + (f" (did you mean {close[0]}?)" if close else "")
    said, given = problem["msg"].removeprefix("Value error, "), str(problem.get("input"))
    if "@" in given or "://" in given:  # a parser quotes the part that it refuses, such as a password taken for a port
        said = re.sub(r"(['\"])(.+)\1", lambda found: MASK if found[2] in given else found[0], said)
    return f"{where}{' at ' + '.'.join(within) if within else ''}: {said}"
