"""How instruction handlers are called, and where they find their operands.

A handler is `void handler(ptr op, ptr registers, ptr warp, i64 mask)`. It acts for the lanes in `mask`,
leaves the other lanes' registers alone, and ends in a tail call to the handler of the next op.

An op is a row of 64-bit words: the handler's address; the instruction's number (low half) and its guard
(high half); then one word an operand, which is a register's byte offset in `registers` or an immediate.
The guard is a predicate's offset, plus one if it is negated.

A register holds 32 lanes and is aligned to 64 bytes: 32 bits a lane for types up to that width (the bits
above a narrower type are arbitrary), or 64. A predicate is one 32-bit mask, aligned to 4 bytes.

While values are tracked, each register is followed by its tainted bits, laid out like the register
itself, and by 64 bits a lane that say where the taint came from. Origins count only in lanes with taint.
"""

LANES = 32
ALL_LANES = 0xFFFFFFFF
OP_HEADER_WORDS = 2
FUNCTION_ATTRIBUTES = 'nounwind "prefer-vector-width"="512" "min-legal-vector-width"="512"'
RESERVED_SHARED_BYTES = 288  # the device's own area of shared memory: `lowering` lays it out for the engine

TAINT_OFFSET = 256
ORIGINS_OFFSET = 512
TRACKED_REGISTER_BYTES = 768
COMPUTED_BIT = 63  # of the origins: the tainted bits were computed with, not merely moved
