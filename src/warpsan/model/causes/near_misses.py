"""The instruction that almost orders a racing pair: what it lacks, and the cure."""

import re

from warpsan.model.causes.record import Wording
from warpsan.model.causes.scene import Scene
from warpsan.model.effects.decoder import effect_of
from warpsan.model.effects.effect import Kind
from warpsan.model.parties import UNFENCED, Lack, NearMiss
from warpsan.model.qualifiers import Scope
from warpsan.model.words import ByNearMiss

_LABELS: ByNearMiss = {
    Lack.WEAK_POLL: "the flag is polled by a weak load ({opcode})",
    Lack.WEAK_FLAG_STORE: "the flag is set by a weak store ({opcode})",
    Lack.NO_RELEASE: "this sets the flag, but no release or fence comes between the data and it",
    Lack.NO_ACQUIRE: "this sees the flag, but the release has no matching acquire",
    Lack.NARROW_SCOPE: "this {instruction} has {scope} scope and the other {thread} is in another {scope}",
    Lack.WRITER_EXITED: "the earlier {thread} exited without reaching this barrier, "
    "so it orders nothing for that {thread}",
    **dict.fromkeys(UNFENCED, "no fence at this {what} covers {space} memory"),
}
_CURES: ByNearMiss = {  # the others are each language's own
    Lack.WRITER_EXITED: "let that {thread} reach the barrier before it returns",
    **dict.fromkeys(UNFENCED, "give the {what} a fence for {space} memory"),
}


def with_near_misses(wording: Wording, scene: Scene) -> Wording:
    """Their cures follow those that it has."""
    words = scene.words
    labels = [_said(miss, scene, words.near_miss_labels, _LABELS) for miss in scene.near_misses]
    cures = [_said(miss, scene, words.near_miss_cures, _CURES) for miss in scene.near_misses]
    return wording._replace(near_misses=tuple(labels), cures=tuple(dict.fromkeys((*wording.cures, *cures))))


def _said(miss: NearMiss, scene: Scene, own: ByNearMiss, usual: ByNearMiss) -> str:
    words, effect = scene.words, effect_of(miss.opcode)
    what = {Kind.BARRIER: "barrier", Kind.FENCE: "fence"}.get(effect.kind, "atomic")
    group = words.warp if effect.has("sub_group") else words.block
    space = UNFENCED.get(miss.lack, "")
    return (own.get((miss.lack, what)) or own.get(miss.lack) or usual[miss.lack]).format(
        **scene.names(),
        what=what,
        instruction={Kind.LOAD: "load", Kind.STORE: "store"}.get(effect.kind, what),
        opcode=re.sub(r"\.(global|shared(::\w+)?|v\d|[subf]\d+)\b", "", miss.opcode),
        scope="cluster" if effect.scope is Scope.CLUSTER else group,
        space=words.space(space),
        flag=words.fence_flags.get(space),
    )
