"""Which language's words a finding gets."""

from warpsan.languages.cuda.words import CUDA
from warpsan.languages.table import language_at, language_in
from warpsan.model.findings import Finding
from warpsan.model.words import Words


def words_of(finding: Finding) -> Words:
    """Those of the framework that compiled its kernel, or else of the file that holds the kernel."""
    if finding.origin:
        from warpsan.languages.python.words import FRAMEWORKS

        return FRAMEWORKS.get(finding.origin.framework, CUDA)
    frames = [finding.kernel_frame, *(party.stack[-1] for party in finding.parties if party.stack)]
    for file in (frame.file for frame in frames if frame):
        language = language_in(finding.language) if finding.language else language_at(file)
        if language and language.words and not language.is_script:
            return language.words_for(file)
    if any(party.effect.opencl for party in finding.parties):  # in PTX, with no source
        from warpsan.languages.opencl.words import OPENCL

        return OPENCL
    return CUDA
