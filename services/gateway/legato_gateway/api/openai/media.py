"""Fetches the audio that a request points to, from the places that the operator allows."""

import asyncio
import functools
import re
import ssl
from pathlib import Path
from urllib.request import url2pathname

import httpx

from legato.errors import ConfigurationError, InvalidRequestError
from legato.transport.launch import GatewayLaunch
from legato_gateway.api.data_uri import read_data_uri

FETCH_TIMEOUT_S = 15
MAX_REDIRECTS = 3
_MAX_LOCATION_CHARS = 4096


class MediaReader:
    def __init__(self, launch: GatewayLaunch) -> None:
        self._hosts = {host.lower() for host in launch.allowed_media_hosts}
        self._folder = Path(launch.allowed_media_dir).resolve() if launch.allowed_media_dir else None
        if self._folder and not self._folder.is_dir():
            raise ConfigurationError(f"--allowed-local-media-path {self._folder} is not a folder")

    async def read(self, uri: object, param: str, max_bytes: int) -> bytes:
        if not isinstance(uri, str) or uri[:5].lower() == "data:" or len(uri) > _MAX_LOCATION_CHARS:
            return await asyncio.to_thread(read_data_uri, uri, param)
        if re.match("https?:", uri, re.IGNORECASE):
            return await self._fetch(uri, param, max_bytes)
        return await asyncio.to_thread(self._read_file, uri, param, max_bytes)

    async def _fetch(self, uri: str, param: str, max_bytes: int) -> bytes:
        try:
            url = self._allowed(httpx.URL(uri), param)
            tls = await asyncio.to_thread(_tls_context)
            async with (
                asyncio.timeout(FETCH_TIMEOUT_S),
                httpx.AsyncClient(verify=tls, trust_env=False, timeout=None) as client,
            ):
                for _ in range(1 + MAX_REDIRECTS):
                    async with client.stream("GET", url, headers={"Accept-Encoding": "identity"}) as response:
                        if response.next_request is None:
                            return await self._read_body(response, param, max_bytes)
                        url = self._allowed(response.next_request.url, param)
            fault = f"more than {MAX_REDIRECTS} redirects"
        except TimeoutError:
            fault = f"no answer in {FETCH_TIMEOUT_S} s"
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            fault = str(error) or type(error).__name__
        raise InvalidRequestError(f"could not fetch {param}: {fault}", param=param)

    def _allowed(self, url: httpx.URL, param: str) -> httpx.URL:
        port = url.port or {"http": 80, "https": 443}.get(url.scheme, 0)
        host = f"[{url.host}]" if ":" in url.host else url.host
        known = not self._hosts.isdisjoint((url.host, host, f"{host}:{port}"))
        if not (known and url.scheme in ("http", "https") and 0 < port < 1 << 16):
            raise InvalidRequestError(
                f"{param} may not be fetched from {host}:{port}:"
                " send a data: URI, or allow the host with --allowed-media-domains",
                param=param,
            )
        return url

    async def _read_body(self, response: httpx.Response, param: str, max_bytes: int) -> bytes:
        if response.status_code != httpx.codes.OK:
            raise InvalidRequestError(f"could not fetch {param}: status {response.status_code}", param=param)
        body = bytearray()
        async for part in response.aiter_raw():
            body += part
            _check_size(len(body), param, max_bytes)
        return bytes(body)

    def _read_file(self, uri: str, param: str, max_bytes: int) -> bytes:
        if self._folder is None:
            raise InvalidRequestError(
                f"{param} may not name a file:"
                " send a data: URI, or allow a folder with --allowed-local-media-path",
                param=param,
            )
        scheme = re.match("file:(?://(?:localhost)?)?", uri, re.IGNORECASE)
        # One message for every fault, or a caller could learn which files exist outside the folder.
        refusal = InvalidRequestError(f"{param} is not a readable file in the allowed folder", param=param)
        try:
            path = (self._folder / (url2pathname(uri[scheme.end() :]) if scheme else uri)).resolve(
                strict=True
            )
            if not (path.is_relative_to(self._folder) and path.is_file()):
                raise refusal
            with path.open("rb") as file:
                data = file.read(max_bytes + 1)
        except (OSError, ValueError, RuntimeError):  # RuntimeError is a loop of links
            raise refusal from None
        _check_size(len(data), param, max_bytes)
        return data


def _check_size(size: int, param: str, max_bytes: int) -> None:
    if size > max_bytes:
        raise InvalidRequestError(
            f"{param} is over the limit of {max_bytes:,} bytes (max_reference_bytes)", param=param
        )


@functools.cache
def _tls_context() -> ssl.SSLContext:
    return httpx.create_ssl_context()
