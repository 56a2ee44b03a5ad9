"""The `oidc` auth provider of a kubeconfig: its ID token, refreshed when it has ended."""

import asyncio
import os
import ssl
import tempfile
import time
from base64 import b64decode, b64encode, urlsafe_b64decode
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus

import aiohttp
import orjson
from kubernetes_asyncio.config import ConfigException
from kubernetes_asyncio.config.openid import OpenIDRequestor

from gatewright.kube.access import Access
from gatewright.kube.errors import AccessError
from gatewright.kube.proxy import SOCKS_ERRORS, proxy_for, session_through
from gatewright.model.formats.yamltext import dump, load_one
from gatewright.model.objects import Json, dig
from gatewright.model.privacy.redact import redact

_REFRESH_SECONDS = 30


async def with_id_token(access: Access, provider: Json, file: Path) -> Access:
    try:
        if provider["name"] != "oidc":
            raise AccessError(f"the auth provider in {file} is not `oidc`", "Use your cloud's credential plugin.")
        config = provider["config"]
        token = config.get("id-token")
        # The library's loader refuses some valid tokens: see test_the_library_refuses_a_valid_id_token.
        if not token or _seconds_left(token) <= 0:
            if not config.get("refresh-token"):
                raise AccessError(f"the OIDC login in {file} has ended", "Log in again.")
            async with asyncio.timeout(_REFRESH_SECONDS):
                answer = await _Issuer(config).refresh_token(config["refresh-token"])
            token = answer["id_token"]
            with suppress(OSError):  # a mounted kubeconfig cannot be written
                _keep(file, config["refresh-token"], answer)
        return replace(access, token=token, lifetime=max(1, _seconds_left(token)))
    except (OSError, ConfigException, aiohttp.ClientError, *SOCKS_ERRORS) as error:
        inner = error.__cause__ if isinstance(error, ConfigException) else None
        cause = redact(str(inner or error)) or "no answer in time"
        raise AccessError(f"cannot refresh the OIDC login in {file}: {cause}", "Log in again.") from None
    except (AttributeError, LookupError, TypeError, ValueError):
        raise AccessError(f"the OIDC login in {file} is malformed", "Log in again.") from None


def _seconds_left(token: str) -> float:
    return float(orjson.loads(urlsafe_b64decode(token.split(".")[1] + "=="))["exp"]) - time.time() - 10


def _keep(file: Path, used: str, answer: Json) -> None:
    """Many issuers take a refresh token only once, so kubectl must find the new one.

    See test_the_librarys_saving_loses_a_kubeconfig_to_a_full_disk.
    """
    file = file.resolve()
    document = load_one(file.read_bytes())
    for user in document["users"]:
        if (config := dig(user, "user", "auth-provider", "config", default={})).get("refresh-token") == used:
            config |= {"id-token": answer["id_token"], "refresh-token": answer.get("refresh_token") or used}
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        (new := Path(folder, file.name)).write_text(dump(document), encoding="utf-8")
        status = file.stat()
        os.chown(new, status.st_uid, status.st_gid)
        new.chmod(status.st_mode)
        new.replace(file)


class _Issuer(OpenIDRequestor):
    """kubernetes-asyncio's client of an issuer, mended where it differs from kubectl."""

    def __init__(self, config: Json) -> None:
        super().__init__(config["client-id"], config.get("client-secret") or "", config["idp-issuer-url"])
        self._config = config

    def _client_session(self) -> aiohttp.ClientSession:
        # The library's trusts any issuer: see test_a_refresh_token_goes_only_to_a_trusted_issuer.
        inline = b64decode(self._config.get("idp-certificate-authority-data") or "").decode()
        tls = ssl.create_default_context(cafile=self._config.get("idp-certificate-authority"), cadata=inline or None)
        tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        return session_through(proxy_for(self._issuer_url), {"ssl": tls}, raise_for_status=True)

    async def _post(self, client: aiohttp.ClientSession, *args: Any, **kwargs: Any) -> Any:
        # Some issuers want the client in the form: see test_an_ended_login_is_refreshed_and_kubectl_still_works.
        basic = b64encode(f"{quote_plus(self._client_id)}:{quote_plus(self._client_secret)}".encode()).decode()
        try:
            return await super()._post(client, *args, **kwargs, headers={"Authorization": f"Basic {basic}"})
        except aiohttp.ClientResponseError:
            form = kwargs["data"] | {"client_id": self._client_id, "client_secret": self._client_secret}
            return await super()._post(client, *args, data={key: value for key, value in form.items() if value})
