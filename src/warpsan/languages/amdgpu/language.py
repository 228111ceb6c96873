"""Files of assembly, and listings."""

from warpsan.model.findings import Progress
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.source_file import Editable, Language, Mended


def _check(path: str, options: Options, results: Results, _progress: Progress | None) -> None:
    from warpsan.languages.amdgpu.check import check_file

    check_file(path, options, results)


def _mend(draft: Editable, _trim: bool) -> Mended:
    from warpsan.languages.amdgpu.mend import mended

    return Mended(mended(draft.text, draft.path, draft.options))


LANGUAGE = Language("AMDGPU assembly", check=_check, mend=_mend, is_output=True)
