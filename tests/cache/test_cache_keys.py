"""A key changes with every file that its maker can run, and with no other."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

from warpsan import cache
from warpsan.cache import imports

PACKAGE = Path(cache.PACKAGE)
TREE = {
    "__init__.py": "",
    "maker.py": """
from warpsan.a import (
    b,  # a module
    NUMBER,
)
if TYPE_CHECKING:
    from warpsan.types import Kind

def make(name):
    import warpsan.late
    import_module("warpsan.named")
    import_module(f"warpsan.plugins.{name}")
""",
    "a/__init__.py": "NUMBER = 1",
    "a/b.py": "from warpsan.walked.walker import walk",
    "a/unused.py": "",
    "walked/__init__.py": "",
    "walked/walker.py": "walk_packages(walked.__path__)",
    "walked/inner/__init__.py": "",
    "walked/inner/found.py": "from warpsan import deep",
    "plugins/__init__.py": "",
    "plugins/one.py": "",
    **dict.fromkeys(["deep.py", "late.py", "named.py", "types.py", "other.py"], ""),
}
UNREACHED = {"a/unused.py", "types.py", "other.py", "a/new.py"}


@pytest.fixture
def tree(tmp_path, monkeypatch):
    for name, text in TREE.items():
        (tmp_path / "warpsan" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "warpsan" / name).write_text(text)
    monkeypatch.setattr(cache, "PACKAGE", str(tmp_path / "warpsan"))
    monkeypatch.setattr(cache, "folder", lambda: str(tmp_path / "cache"))
    return tmp_path / "warpsan"


def key_in_a_new_process():
    for remembered in (cache._source_digest, cache._source_stamp, imports._imported, imports._files_of):
        remembered.cache_clear()
    return cache.key("warpsan.maker")


@pytest.mark.parametrize("name", [*TREE, "a/new.py", "plugins/new.py", "walked/inner/new.py"])
def test_a_key_changes_with_just_the_files_that_can_run(tree, name):
    os.utime((tree / name).parent, (1, 1))  # or a new file could arrive within one tick of the clock
    before = key_in_a_new_process()
    (tree / name).write_text(TREE.get(name, "") + "\n# edited")
    assert (key_in_a_new_process() == before) == (name in UNREACHED)


@pytest.mark.parametrize("maker", ["warpsan.moved", "warpsan.a.moved", "functools", "__main__"])
def test_a_maker_that_is_no_module_of_ours_is_refused(tree, maker):
    with pytest.raises(LookupError, match=maker):
        cache.key(maker)


def test_a_new_import_is_followed(tree):
    key_in_a_new_process()
    (tree / "deep.py").write_text("from warpsan.other import thing")
    before = key_in_a_new_process()
    (tree / "other.py").write_text("thing = 1")
    assert key_in_a_new_process() != before


def test_a_file_that_was_only_touched_changes_nothing(tree):
    before = key_in_a_new_process()
    os.utime(tree / "deep.py", (1, 1))
    assert key_in_a_new_process() == before


def test_a_warm_key_reads_no_source(tree, monkeypatch):
    before = key_in_a_new_process()
    monkeypatch.setattr(imports, "reachable", pytest.fail)
    assert key_in_a_new_process() == before


def imports_that_run(node):
    match node:
        case ast.If(test=ast.Name("TYPE_CHECKING")):
            yield from (name for other in node.orelse for name in imports_that_run(other))
        case ast.Import(names):
            yield from (one.name for one in names)
        case ast.ImportFrom(module, names, level):
            assert not level, "keys do not follow relative imports"
            yield module
            yield from (f"{module}.{one.name}" for one in names)
        case _:
            yield from (name for child in ast.iter_child_nodes(node) for name in imports_that_run(child))


def test_the_search_finds_every_import_that_pythons_parser_does():
    for path in PACKAGE.rglob("*.py"):
        names = imports_that_run(ast.parse(path.read_bytes()))
        stems = [PACKAGE.parent / name.replace(".", "/") for name in names]
        files = {
            file for stem in stems for file in (f"{stem}.py", f"{stem}/__init__.py") if os.path.isfile(file)
        }
        assert files <= set(imports._imported(cache.PACKAGE, str(path))), path


def test_the_engines_key_covers_all_that_building_it_loads():
    script = (
        "import sys; from warpsan.engine import build; build.entries()\n"
        "print(*(one.__file__ for name, one in sys.modules.items() if name.startswith('warpsan')), sep='\\n')"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).splitlines())
    assert str(PACKAGE / "isa" / "windows.py") in loaded
    assert loaded <= set(imports.reachable(cache.PACKAGE, "warpsan.engine.library"))


@pytest.mark.parametrize(
    "maker", ["engine.library", "native.form_library", "device.module", "compilers.toolchain"]
)
def test_an_edit_to_the_reports_keeps_what_is_slow_to_make(maker):
    files = list(imports.reachable(cache.PACKAGE, f"warpsan.{maker}"))
    assert len(files) > 10
    assert [file for file in files if Path(file).is_relative_to(PACKAGE / "report")] == []
