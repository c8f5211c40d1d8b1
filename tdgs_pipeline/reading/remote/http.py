"""Zarr stores on a web server."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from cachetools import FIFOCache
from fsspec.implementations.asyn_wrapper import AsyncFileSystemWrapper
from fsspec.implementations.http import HTTPFileSystem
from zarr.storage import FsspecStore

from tdgs_pipeline.core.errors import InputError
from tdgs_pipeline.reading.formats.zarr import DOCUMENTS, fill_from_zarr
from tdgs_pipeline.reading.limits import MAX_OBJECTS, LayoutError
from tdgs_pipeline.reading.remote import UnreachableError
from tdgs_pipeline.reading.tree import Tree

TIMEOUT_S = 30.0
_CACHED_BYTES = 256 << 20
_DEEPEST = 32


def open_url(url: str) -> Tree:
    """A store, or one group of it: `https://host/30420.zarr/soft_x_rays`."""
    files = _file_system()
    with _network_errors():
        root, documents = _described(files, url)
    group = f"{url}/".removeprefix(f"{root}/")
    wanted = {
        key: document
        for key, document in documents.items()
        if key.startswith(group) or group.startswith(key[: key.rfind("/") + 1])
    }
    if not any(key.startswith(group) for key in wanted):
        raise LayoutError("is not on the server, or is no Zarr store. Only Zarr is read by URL.")
    tree = fill_from_zarr(Tree(url), _Store(files, root, url), wanted, is_local=False)
    if shot := re.search(r"(\d+)\.zarr/", url):  # the address ends with a group, and not with the shot's name
        tree.add_group("/", {"shot": shot[1], **tree.groups["/"]})
    return tree


def url_stamp(url: str) -> object:
    """What the server says of the store's metadata, which a writer renews last."""
    files = _file_system()
    with _network_errors():
        for root in _roots(url):
            for name in (".zmetadata", "zarr.json", ".zgroup"):
                try:
                    return files.info(f"{root}/{name}")
                except FileNotFoundError as error:  # fsspec's answer to every failure
                    if isinstance(error.__cause__, aiohttp.ClientConnectionError | TimeoutError):
                        raise error.__cause__ from None
    raise LayoutError("is not on the server.")


class _Store(FsspecStore):
    """Keeps the latest chunks, since finding, judging and drawing each read them."""

    def __init__(self, files: HTTPFileSystem, root: str, url: str) -> None:
        super().__init__(AsyncFileSystemWrapper(files, asynchronous=True), read_only=True, path=root)
        self._url = url
        self._chunks: FIFOCache[object, Any] = FIFOCache(_CACHED_BYTES, lambda chunk: len(chunk or b""))

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        part = key, repr(byte_range)
        if part in self._chunks:
            return self._chunks[part]
        try:
            with _network_errors():
                chunk = await super().get(key, prototype, byte_range)
        except LayoutError as error:
            raise InputError(f"{self._url}: {error}") from error
        if self._chunks.getsizeof(chunk) <= _CACHED_BYTES:
            self._chunks[part] = chunk
        return chunk


def _file_system() -> HTTPFileSystem:
    timeout = aiohttp.ClientTimeout(total=None, sock_connect=TIMEOUT_S, sock_read=TIMEOUT_S)
    return HTTPFileSystem(
        allow_redirects=False, client_kwargs={"timeout": timeout, "raise_for_status": _refuse_redirect}
    )


async def _refuse_redirect(response: aiohttp.ClientResponse) -> None:
    if 300 <= response.status < 400:
        response.release()
        target = response.headers.get("Location")
        raise LayoutError(
            f"the server redirects to {target!r}, which is not followed. Give that address if it is right."
        )


@contextmanager
def _network_errors() -> Iterator[None]:
    try:
        yield
    except TimeoutError as error:
        raise UnreachableError(f"the server did not answer within {TIMEOUT_S:g} s.") from error
    except aiohttp.ClientConnectorError as error:
        raise UnreachableError(f"cannot connect to the server: {error.os_error}.") from error
    except aiohttp.ClientResponseError as error:
        raise LayoutError(f"the server answered {error.status} {error.message}.") from error
    except aiohttp.ClientError as error:
        raise LayoutError(f"the transfer broke off: {str(error).rstrip('.')}.") from error


def _roots(url: str) -> list[str]:
    """Consolidated metadata lies at the top of the store, or else in the group that was named."""
    top, suffix, _ = url.partition(".zarr/")
    return [f"{top}.zarr", url] if suffix and urlsplit(top).path else [url]


def _described(files: HTTPFileSystem, url: str) -> tuple[str, dict[str, Any]]:
    """The root of a store, and its metadata by key."""
    for root in _roots(url):
        top = _document(files, f"{root}/zarr.json") or {}
        if members := (top.get("consolidated_metadata") or {}).get("metadata"):
            return root, {"zarr.json": top} | {f"{path}/zarr.json": member for path, member in members.items()}
        if not top and (consolidated := _document(files, f"{root}/.zmetadata")):
            return root, consolidated["metadata"]
    root = _roots(url)[0]
    return root, _listed(files, root, f"{url}/".removeprefix(f"{root}/"))


def _listed(files: HTTPFileSystem, root: str, top: str) -> dict[str, Any]:
    """Without consolidated metadata, the server's index pages show what a group holds."""
    documents: dict[str, Any] = {}
    places = [top]
    for place in places:
        found = {name: document for name in DOCUMENTS if (document := _document(files, f"{root}/{place}{name}"))}
        documents |= {place + name: document for name, document in found.items()}
        if not found or ".zarray" in found or "shape" in found.get("zarr.json", {}):
            continue
        if len(places) > MAX_OBJECTS or place.count("/") > _DEEPEST:
            raise LayoutError("holds more groups, or deeper ones, than can be listed. Consolidate its metadata.")
        try:
            links = files.ls(f"{root}/{place}", detail=False)
        except (FileNotFoundError, aiohttp.ClientResponseError) as error:
            raise LayoutError(
                "has no consolidated metadata, and the server lists no folders. Run zarr.consolidate_metadata on it."
            ) from error
        names = (link.removeprefix(f"{root}/{place}") for link in links)
        places += [place + name for name in names if name.count("/") == 1 and name[-1] == "/" and name[0] not in "./"]
    return documents


def _document(files: HTTPFileSystem, url: str) -> Any:
    try:
        return json.loads(files.cat_file(url))
    except (FileNotFoundError, ValueError):  # some servers answer any address with a page
        return None
    except aiohttp.ClientResponseError as error:
        if error.status == 403 and "x-amz-request-id" in (error.headers or {}):  # a bucket's word for an absent key
            return None
        raise
