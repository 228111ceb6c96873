"""Words what the replays of a race showed."""

import struct
from collections.abc import Iterator

from warpsan.languages.words import words_of
from warpsan.model import causes
from warpsan.model.causes.scene import operation, who
from warpsan.model.effects.decoder import effect_of
from warpsan.model.findings import Finding
from warpsan.model.origins import Origin
from warpsan.model.phrases import counted
from warpsan.model.replays import Change, Confirmation, Reversal
from warpsan.model.words import Words
from warpsan.options import Options
from warpsan.report.data import ChangedValue, Confirmed, Diagnostic
from warpsan.report.places import place
from warpsan.source import signature
from warpsan.source.types import Scalar, cxx_type, ptx_scalar

_VALUES_SHOWN = 8
_ENDINGS = {
    "trapped": "the kernel traps",
    "asserted": "an assertion fails",
    "faulted": "the kernel faults",
    "hung": "the kernel hangs",
}
_OBSTACLES = {
    Reversal.WAITS: "while the earlier thread is held back, the later one does not get to its access",
    Reversal.ASYNCHRONOUS: "warpsan cannot hold back an asynchronous operation",
    Reversal.NOT_REPEATED: "the replay did not come to the same two accesses",
    Reversal.TOO_MANY: "this launch has more races than are replayed; mend the others first",
}
# NumPy's types as C++ names them, where a final `_t` is not enough.
_SPELT = {
    "bool": "bool",
    "float16": "half",
    "bfloat16": "nv_bfloat16",
    "float32": "float",
    "float64": "double",
    "complex64": "float2",
    "complex128": "double2",
}
_BETWEEN_LAUNCHES = (causes.BetweenStreams, causes.BeforeDependencyWait)


def with_replays(diagnostic: Diagnostic, finding: Finding, options: Options) -> Diagnostic:
    if options.timelines:
        from warpsan.report.element_map import element_map

        diagnostic = diagnostic._replace(timeline=finding.timeline, element_map=element_map(finding))
    return diagnostic._replace(confirmation=_confirmed(finding)) if options.confirm else diagnostic


def _confirmed(finding: Finding) -> Confirmed:
    result, words = finding.confirmation, words_of(finding)
    if result is None or result.reversal in _OBSTACLES:
        if result:
            reason = _OBSTACLES[result.reversal]
        elif isinstance(finding.cause, _BETWEEN_LAUNCHES):
            reason = "the accesses are not in one launch, and only a launch can be replayed"
        else:
            reason = "this is not a pair of memory accesses that a launch made"
        return Confirmed("not-forced", f"the other order could not be forced: {reason}")
    values = [value for change in result.changes for value in _values(finding, change, words)][:_VALUES_SHOWN]
    total = sum(change.counts[_scalar(finding, change).size.bit_length() - 1] for change in result.changes)
    effects = [f"{counted(total, 'output value')} {'changes' if total == 1 else 'change'}"] * bool(total)
    effects += ["what is printed changes"] * bool(result.printed)
    effects += [_ENDINGS[result.ending]] if result.ending else []
    if not effects:
        tried = f" for any of {result.pairs} pairs of threads" if result.pairs > 1 else ""
        summary = f"{_how(finding, result)}, no output of this launch changes{tried}; with other data it may"
        lost = ("a replay makes each atomic whole, so it cannot show the update that a GPU may lose",)
        has_atomic = any(party.action == "atomic" for party in finding.parties)
        return Confirmed("unchanged", summary, details=lost * has_atomic)
    details = [f"and {total - len(values):,} more"] * (total > len(values))
    if result.printed:
        before, after = (f'"{line}"' if line else "nothing" for line in result.printed)
        details.append(f"printed: {before} -> {after}")
    if result.parties:
        pair = " and ".join(who(one, words) for one in result.parties)
        details.append(f"this was between another pair: {pair}")
    summary = f"{_how(finding, result)}, {' and '.join(effects)}"
    return Confirmed("changed", summary, total, tuple(values), tuple(details))


def _how(finding: Finding, result: Confirmation) -> str:
    earlier, later = (operation(party) or party.action for party in result.parties or finding.parties)
    if result.reversal is Reversal.LATE_WRITE:
        return f"when the {earlier} reaches memory only after the {later}, as the memory model allows"
    return f"with the two {later}s swapped" if earlier == later else f"with the {later} before the {earlier}"


def _scalar(finding: Finding, change: Change) -> Scalar:
    """As the array or the parameter is declared, or else as the kernel stores it."""
    at = change.memory.parameter
    if change.array and change.array.element_type:
        name = change.array.element_type
        scalar = cxx_type(_SPELT.get(name, f"{name}_t")).scalar
    else:
        declared = signature.parameters(finding.kernel, finding.kernel_frame)
        kind = declared[at].type if at is not None and at < len(declared) else None
        scalar = kind.scalar if kind and kind.indirection == 1 else None
    return scalar or ptx_scalar(effect_of(change.opcode).type) or Scalar("unsigned", 4)


def _values(finding: Finding, change: Change, words: Words) -> Iterator[ChangedValue]:
    scalar = _scalar(finding, change)
    origin = Origin("", array=change.array)
    parties = (finding.parties[0]._replace(opcode=f"st.b{8 * scalar.size}"),)
    for distance, *versions in change.pieces:
        for at in range(0, len(versions[0]), scalar.size):
            kept, new, first = (data[at : at + scalar.size] for data in versions)
            if kept != new:
                old = kept if first == new else first
                offset = change.memory.offset + distance + at
                memory = change.memory._replace(offset=offset, access_size=scalar.size)
                where = place(finding._replace(memory=memory, origin=origin, parties=parties), words)
                within = offset % where.element_size // scalar.size
                part = f", component {within}" if where.element_size > scalar.size else ""
                before, after = _number(scalar, old), _number(scalar, new)
                yield ChangedValue(where.name, where.element + part, offset, before, after)


def _number(scalar: Scalar, data: bytes) -> str:
    if scalar.family == "bfloat":
        return f"{struct.unpack('<f', bytes(2) + data)[0]:.4g}"
    if scalar.is_real:
        import numpy

        return str(numpy.frombuffer(data, f"<f{scalar.size}")[0])
    return str(int.from_bytes(data, "little", signed=scalar.family == "signed"))
