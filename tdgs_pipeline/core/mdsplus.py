"""The `mdsplus` section of a machine file."""

import re

from pydantic import Field, field_validator

from tdgs_pipeline.core.settings import Settings

_NODE_PATH = re.compile(r"\\?[\w.:*?%~-]+", re.ASCII)


class Mdsplus(Settings):
    """Where a shot's signals are on an MDSplus server.

    Attributes
    ----------
    server
        `host`, `host:port` or `user@host:port`.
    nodes
        For each array, the paths of its channels' nodes, with wildcards if need be; or the path of one node that
        holds all channels.
    timeout_s
        How long to wait for any one answer.
    """

    server: str = Field(pattern=r"^(tcp6?://)?([\w.@-]+@)?\w[\w.-]*(:\d{1,5})?$")
    tree: str = Field(pattern=r"^\w+$")
    nodes: dict[str, tuple[str, ...]] = Field(min_length=1)
    timeout_s: float = Field(default=30, gt=0)

    @field_validator("nodes", mode="before")
    @classmethod
    def _by_array(cls, nodes: object) -> object:
        arrays = nodes if isinstance(nodes, dict) else {"channels": nodes}
        return {name: (paths,) if isinstance(paths, str) else paths for name, paths in arrays.items()}

    @field_validator("nodes")
    @classmethod
    def _are_paths(cls, nodes: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        for name, paths in nodes.items():
            if not paths or not re.fullmatch(r"[\w-]+", name):
                raise ValueError(f"the array {name!r} needs a name of one word, and at least one node")
            if wrong := [path for path in paths if not _NODE_PATH.fullmatch(path)]:
                raise ValueError(f"{wrong[0]!r} is not the path of a node; expressions are not evaluated")
        return nodes
