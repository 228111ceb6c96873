"""The statement that the prover and the order between launches use agrees with the rules."""

from itertools import product
from types import SimpleNamespace

import pytest

from warpsan.model import rules
from warpsan.model.morally_strong import morally_strong
from warpsan.model.qualifiers import Scope, Semantics

ACCESSES = [SimpleNamespace(scope=scope, size=size) for scope in (None, *Scope) for size in (2, 4)]
HOME = rules.Block(cluster=0, start=0)
BLOCKS = {Scope.BLOCK: HOME, Scope.CLUSTER: rules.Block(0, 0), Scope.DEVICE: rules.Block(1, 0)}


def operation(access, block):
    location = rules.Location(rules.Memory("data"), 0, access.size)
    if access.scope is None:
        return rules.Operation(rules.Thread(block), 1, location=location)
    return rules.Operation(rules.Thread(block), 1, Semantics.RELAXED, access.scope, location)


@pytest.mark.parametrize("nearest", BLOCKS)
def test_every_pair(nearest):
    for one, other in product(ACCESSES, repeat=2):
        expected = rules.morally_strong(operation(one, HOME), operation(other, BLOCKS[nearest]))
        assert morally_strong(one, other, nearest) == expected, (one, other)
