"""A project's settings, from warpsan.toml or pyproject.toml. docs/ci.md describes the format."""

import os
from typing import Any, get_args

from warpsan.errors import BadInput
from warpsan.options import Options, Suppression

FORMAT_VERSION = 1
_NAMES = ("warpsan.toml", "pyproject.toml")
# Each key is named after its flag, and takes its type from the field of `Options` that it gives.
_KEYS = """
    arch defines includes nvcc clang compile-commands barriers multiprocessors jobs schedules max-steps
    query-seconds only skip launch-skip launch-count strict allow baseline
"""
_RENAMED = {"only": "only_kernels", "skip": "skip_kernels"}
LISTS = {name for name, declared in Options.__annotations__.items() if declared == tuple[str, ...]}
_TYPES = {
    str: "a string",
    list: "a list of strings",
    int: "an integer",
    float: "a number",
    bool: "true or false",
}
_SUPPRESSION_KEYS = ("path", "kind", "kernel", "reason")


def load(named: str | None) -> dict[str, Any]:
    """The settings in the file that was named, or else in the nearest at or above the working directory."""
    if named is not None:
        path = os.path.abspath(named)
        return _settings(path, _table(path) or {})
    folder = os.getcwd()
    while True:
        for path in (os.path.join(folder, name) for name in _NAMES):
            if os.path.isfile(path) and (table := _table(path)) is not None:
                return _settings(path, table)
        if folder == (folder := os.path.dirname(folder)):
            return {}


def _table(path: str) -> dict[str, Any] | None:
    is_shared = os.path.basename(path) == "pyproject.toml"
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            text = file.read()
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    if is_shared and ".warpsan" not in text:  # importing tomllib would be a tenth of a small check
        return None
    import tomllib

    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not TOML in UTF-8: {error}") from None
    tools = document.get("tool", {})
    table = (tools.get("warpsan") if isinstance(tools, dict) else tools) if is_shared else document
    if table is not None and not isinstance(table, dict):
        raise BadInput(f"{path}: tool.warpsan must be a table")
    return table


def _settings(path: str, table: dict[str, Any]) -> dict[str, Any]:
    if (version := table.pop("version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise BadInput(f"{path} has format version {version!r}, and this warpsan reads {FORMAT_VERSION}")
    rules = table.pop("suppress", [])
    if not (isinstance(rules, list) and all(isinstance(rule, dict) for rule in rules)):
        raise BadInput(f"{path}: write each suppression as a [[suppress]] table")
    settings: dict[str, Any] = {
        "settings": path,
        "suppressions": tuple(_suppression(path, number, rule) for number, rule in enumerate(rules, 1)),
    }
    for key, value in table.items():
        if key not in (keys := _KEYS.split()):
            raise BadInput(f"{path}: there is no setting `{key}`; the settings are {', '.join(keys)}")
        name = _RENAMED.get(key, key.replace("-", "_"))
        declared = Options.__annotations__[name]
        wanted = list if name in LISTS else next(iter(get_args(declared)), declared)  # `int`, of `int | None`
        fits = type(value) is wanted or (wanted, type(value)) == (float, int)
        if not fits or (wanted is list and not all(isinstance(item, str) for item in value)):
            raise BadInput(f"{path}: `{key}` must be {_TYPES[wanted]}")
        settings[name] = _anchored(name, value, os.path.dirname(path))
    return settings


def _anchored(name: str, value: Any, folder: str) -> Any:
    """Paths are relative to the file. A compiler's bare name is looked up on PATH."""
    if name == "includes":
        return [os.path.join(folder, item) for item in value]
    is_path = name in ("baseline", "compile_commands") or (name in ("nvcc", "clang") and os.sep in value)
    return os.path.join(folder, value) if is_path else value


def _suppression(path: str, number: int, rule: dict[str, Any]) -> Suppression:
    where = f"{path}: suppression {number}"
    for key, value in rule.items():
        if key not in _SUPPRESSION_KEYS or not isinstance(value, str):
            raise BadInput(
                f"{where} has a wrong `{key}`; it takes the strings {', '.join(_SUPPRESSION_KEYS)}"
            )
    if not (rule.get("path") or rule.get("kernel")):
        raise BadInput(f"{where} needs a `path` or a `kernel`; to allow a kind everywhere, use `allow`")
    return Suppression(path, number, **rule)
