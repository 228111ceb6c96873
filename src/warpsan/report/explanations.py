"""A page for each kind of finding."""

from importlib.resources import files

from warpsan.errors import BadInput
from warpsan.model import causes


def explanation(name: str | None) -> str:
    """The page for a kind, or for the kind of a cause; with no name, the first line of every page."""
    if name is None:
        return "".join(page(kind).partition("\n")[0] + "\n" for kind in causes.KINDS)
    if found := causes.named(name):
        return page(found[0].kind)
    raise BadInput(f"there is no kind of finding called {name}; the kinds are {', '.join(causes.KINDS)}")


def page(kind: str) -> str:
    listed = sorted(causes.named(kind), key=lambda cause: (cause.is_note, cause.slug))
    width = max(len(cause.slug) for cause in listed)
    lines = "".join(f"    {one.slug:{width}}  {'(note) ' * one.is_note}{one.summary}\n" for one in listed)
    prose = (files(__package__) / "pages" / f"{kind}.txt").read_text(encoding="utf-8")
    return f"{prose}\nCauses, for --allow:\n\n{lines}"
