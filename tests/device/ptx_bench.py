"""Runs a hand-written PTX body on a fresh device. Each of its lines is a source line of its own."""

import struct
from typing import NamedTuple

from warpsan.device.device import Device
from warpsan.device.launch import Launch, Outcome
from warpsan.model.results import Results
from warpsan.options import Options

WORDS = 4096
HEAD = """.version 8.7
.target sm_90a
.address_size 64
.visible .entry probe(.param .u64 data) {
.reg .pred %p<8>, %first, %second; .reg .b32 %r<16>, %t, %b, %mine, %tile; .reg .b64 %d<8>, %g, %own;
.shared .align 128 .b8 tile[4096]; .shared .align 8 .b64 bar;
ld.param.u64 %g, [data]; mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; mov.u32 %tile, tile;
setp.eq.u32 %first, %t, 0; setp.eq.u32 %second, %t, 1; mad.lo.u32 %mine, %t, 16, %tile;
mov.u32 %r0, %ntid.x; mad.lo.u32 %r0, %r0, %b, %t; mad.wide.u32 %own, %r0, 16, %g;
"""


class Run(NamedTuple):
    results: Results
    outcome: Outcome
    words: list[int]

    @property
    def causes(self):
        return sorted({finding.cause.slug for finding in self.results.findings.values()})

    @property
    def facts(self):
        (finding,) = self.results.findings.values()
        return vars(finding.cause)


def run(body, threads=32, blocks=1, cluster=1, cooperative=False, file="probe.ptx", **options):
    """%g points to words that count from 0, and %own to the thread's four. %mine is its part of `tile`."""
    device = Device(Options(**options), Results())
    data = device.memory.allocate(4 * WORDS)
    device.memory.write(data.address, struct.pack(f"{WORDS}I", *range(WORDS)))
    kernel = device.load(f"{HEAD}{body}\nret;\n}}\n", file).kernel("probe")
    shapes = (blocks, 1, 1), (threads, 1, 1)
    launch = Launch(*shapes, struct.pack("Q", data.address), cooperative=cooperative, cluster=(cluster, 1, 1))
    outcome = device.launch(kernel, launch)
    words = struct.unpack(f"{WORDS}I", device.memory.read(data.address, 4 * WORDS))
    return Run(device.results, outcome, list(words))
