"""What is private in a process's settings and variables."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from gatewright.model.fields import from_commas
from gatewright.model.names import NameSettings
from gatewright.model.objects import Json
from gatewright.model.privacy.places import leaves
from gatewright.model.privacy.private import credentials_in, hide_credentials, random_words
from gatewright.model.settings import Settings

# Names of objects, versions and files. Any other setting that takes free text is hidden.
_NAMES = frozenset(
    {
        *NameSettings.model_fields,
        *("cluster_name", "namespace", "secrets_namespace", "priority_class", "control_plane_labels", "endpoints"),
        *("istio_version", "operator_catalog", "operator_channel", "operator_version", "release_version"),
        *("cluster_operators", "subscription_cluster_operator", "http"),
        *("charts", "schema_dir", "nats_ca_file", "nats_cert_file", "nats_key_file"),
    }
)
_DEFAULT_SOURCE = Settings.model_fields["chart_source"].default


def public_names(settings: Settings) -> list[str]:
    return [settings.cluster_name, settings.namespace, *settings.names.placeholders.values()]


def private_in_settings(settings: Settings) -> Iterator[str]:
    yield settings.nats_password.get_secret_value()
    images = (image for _, image in leaves([each.model_dump() for each in settings.images.values()]))
    for address in (*settings.nats_servers, settings.hub, settings.chart_source, *images):
        yield from credentials_in(address)
    yield from _tokens_in_path(settings.chart_source)


def private_in_variables(variables: Mapping[str, str]) -> Iterator[str]:
    """The exporter's and the HTTP clients' errors quote these."""
    for name, text in variables.items():
        if name.startswith("OTEL_") and name.endswith("_HEADERS"):
            for key, equals, value in (header.partition("=") for header in text.split(",")):
                yield from (value, unquote(value)) if equals else (key,)
        elif (name.startswith("OTEL_") and name.endswith("_ENDPOINT")) or name.lower().endswith("_proxy"):
            yield from (*credentials_in(text), *_tokens_in_path(text))


def hidden_settings(settings: Settings, hide: Callable[[str], str]) -> Json:
    """As JSON that still is valid settings."""

    def hidden(key: str, value: Any) -> Any:
        if key == "nats_url":
            return ",".join(hide_credentials(url, hide) for url in from_commas(value))
        if key == "images":
            return {version: {k: hide_credentials(v, hide) for k, v in two.items()} for version, two in value.items()}
        if key in ("hub", "chart_source"):
            address = hide_credentials(value, hide)
            for token in _tokens_in_path(value) if key == "chart_source" else ():
                address = address.replace(token, hide(token))
            return address
        if key not in _NAMES and isinstance(value, str) and value:
            with suppress(ValueError):  # one of a few fixed words
                return getattr(Settings.model_validate({key: hide(value)}), key)
        return value

    return {
        key: hidden(key, value) for key, value in settings.model_dump(mode="json", exclude={"nats_password"}).items()
    }


def _tokens_in_path(url: str) -> list[str]:
    """Some hosts put a token among the folders."""
    if "://" not in url or url == _DEFAULT_SOURCE:
        return []
    folders = hide_credentials(url, lambda _: "").partition("://")[2].partition("?")[0].split("/")[1:]
    return [folder for folder in folders if len(folder) >= 16 or random_words(folder)]
