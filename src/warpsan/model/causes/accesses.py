"""Accesses outside an object, and uninitialised values."""

from warpsan.model.causes.record import ACCESS, USE, Address, Cause, Wording
from warpsan.model.causes.scene import Scene
from warpsan.model.phrases import counted

_NULL_PAGE = 4096


class Stray(Cause):
    """The finding's memory is the nearest object, if there is one."""

    kind = "out-of-bounds"
    address: Address

    def names(self, scene: Scene) -> dict[str, object]:
        action, memory = scene.parties[0].action, scene.memory
        return {
            "action": {"atomic": "atomic update", "poll": "read"}.get(action, action),
            "target": scene.place if memory else f"address {self.address:#x}",
            "size": f"{memory.access_size} bytes" if memory else "its size",
        }


class OutOfBounds(Stray, slug="outside"):
    summary = "before or after an object, or through a wild pointer"
    lowest: Address  # of all such accesses near one object
    highest: Address
    headline = "out-of-bounds {action} of {target}"

    def wording(self, scene: Scene) -> Wording:
        cure = "guard the index, or make the object larger" if scene.memory else "pass a valid device pointer"
        return self.say(scene, self._why(scene), cure)

    def _why(self, scene: Scene) -> str:
        memory, place = scene.memory, scene.place
        if memory is None or memory.size is None:
            is_null = self.address < _NULL_PAGE
            return "the pointer is null" if is_null else "no live allocation holds this address"
        if memory.is_past_local_array:
            return "the index is outside the array"
        unnamed = "the {thread}'s frame" if memory.space == "local" else "the object"
        name = "`{place.name}`" if place.name else unnamed
        if memory.offset < 0:
            return f"the access starts {counted(-memory.offset, 'byte')} before {name}"
        elements, rest = divmod(memory.size, place.element_size)
        in_bytes = place.element_size == 1 or rest
        size = counted(memory.size, "byte") if in_bytes else counted(elements, "element")
        return f"{name} has {size}, and the access goes past its end"


class UseAfterFree(Stray, slug="use-after-free"):
    summary = "in an allocation that has been freed"
    headline = "{action} of {target} after it was freed"
    why = "the allocation had been freed before this access"
    cure = "free it after its last use"


class Misaligned(Stray, slug="misaligned"):
    summary = "at an address that is not a multiple of the access's size"
    headline = "misaligned {action} of {target}"
    why = "the address must be a multiple of {size}; a GPU stops the kernel here"
    cure = "align the data, or access it through a narrower type"


class InvalidFree(Stray, slug="invalid-free"):
    summary = "free() on the device, of something that is not a live allocation"
    headline = "invalid free of {target}"
    why = "the pointer is not the start of a live allocation from `malloc` on the device"
    cure = "free each allocation once, by the pointer that `malloc` returned"


class SourceSize(Cause, slug="source-size"):
    kind = "out-of-bounds"
    summary = "a cp.async whose source size is larger than the copy"
    given: int
    size: int
    headline = "a `cp.async` of {self.size} bytes is given a source size of {self.given:,}"
    why = "the result is undefined if the source size is larger than the copy"
    cure = "clamp the source size to between 0 and {self.size}"


class Uninitialised(Cause, slug="uninitialised"):
    kind = "uninitialised-read"
    summary = "the usual case"
    parties = (ACCESS, USE)
    blames_last = False
    is_bad_value = True
    headline = "read of uninitialised {place}"
    why = "nothing had written this"
    cure = "give it a value before it is read"

    def wording(self, scene: Scene) -> Wording:
        if scene.space == "shared":
            why = "{shared} memory starts with whatever was there before, and nothing had written this"
            return self.say(scene, why, "write it first, with a barrier before other {thread}s read it")
        if scene.space == "global":
            why = "`{allocate}` does not clear memory, and nothing had written this"
            return self.say(scene, why, "fill it first, with {fills} or a kernel")
        return self.say(scene)
