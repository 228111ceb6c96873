"""A page for each kind of finding."""

from importlib.resources import files

from warpsan.errors import BadInput
from warpsan.model.findings import Cause


def explanation(name: str | None) -> str:
    """The page for a kind, or for the kind of a cause; with no name, the first line of every page."""
    kinds = dict.fromkeys(cause.kind for cause in Cause)
    if name is None:
        return "".join(page(kind).partition("\n")[0] + "\n" for kind in kinds)
    for cause in Cause:
        if name in (cause.kind, cause.slug):
            return page(cause.kind)
    raise BadInput(f"there is no kind of finding called {name}; the kinds are {', '.join(kinds)}")


def page(kind: str) -> str:
    return (files(__package__) / "pages" / f"{kind}.txt").read_text(encoding="utf-8")
