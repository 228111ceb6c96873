"""One launch of a bare kernel, on a fresh device and into results of its own."""

from typing import NamedTuple

from warpsan.bare.arguments import LARGEST_REACH, packed
from warpsan.bare.buffers import Buffer
from warpsan.bare.plans import Plan, Planner, launch_flags
from warpsan.bare.subjects import Subject
from warpsan.device.admission import LaunchRefused, admit
from warpsan.device.device import Device
from warpsan.device.launch import Ending, Launch, Outcome
from warpsan.model import causes, policy
from warpsan.model.findings import Finding, Progress
from warpsan.model.parties import Memory
from warpsan.model.results import Results
from warpsan.source.frames import Frame

_WIDEST_ELEMENT = 16


class Trial(NamedTuple):
    plan: Plan
    results: Results
    outcome: Outcome

    @property
    def findings(self) -> list[Finding]:
        return list(self.results.findings.values())

    @property
    def hazards(self) -> list[Finding]:
        return list(filter(policy.counts, self.findings))

    @property
    def races(self) -> list[Finding]:
        return [one for one in self.findings if isinstance(one.cause, causes.Unordered)]

    @property
    def overruns(self) -> list[Finding]:
        return [one for one in self.findings if isinstance(one.cause, causes.OutOfBounds)]

    @property
    def reached(self) -> set[Frame]:
        return {frame for frame, was in self.results.reached.items() if was}


class Bench:
    """Launches one kernel again and again, growing its buffers until it stays inside them."""

    def __init__(self, subject: Subject, planner: Planner, progress: Progress | None) -> None:
        self.subject, self.planner, self.progress = subject, planner, progress
        self.pointers = {
            one.offset: Buffer(one.name, one.target, one.value) for one in planner.arguments if one.target
        }
        self.buffers = [buffer for outer in self.pointers.values() for buffer in outer.family()]
        self.latest = Results()  # of the launch under way, should it be interrupted
        self._done: dict[Plan, Trial] = {}

    def run(self, plan: Plan) -> Trial:
        if plan not in self._done:
            trial = self._launch(plan)
            while not self.cut_short(trial) and self._grow(trial):
                trial = self._launch(plan)
            roomier = self.planner.with_most_shared(plan)
            shared = (one.memory for one in trial.overruns if one.memory and one.space == "shared")
            overran = any(memory.offset >= plan.shared_bytes for memory in shared)
            trial.results.revise(self._described)
            self._done[plan] = self.run(roomier) if overran and roomier != plan else trial
        return self._done[plan]

    def flags(self, plan: Plan) -> str:
        """Those that repeat the launch."""
        options, restated = self.planner.stating(plan), dict(self.subject.restated)
        pairs = ((name, restated.get(name, value)) for name, value in options.arguments)
        return launch_flags(options._replace(arguments=tuple(pair for pair in pairs if pair[1])))

    def cut_short(self, trial: Trial) -> bool:
        """Such a trial is never the one reported, so its buffers need not fit."""
        return trial.outcome.ending is Ending.ABANDONED and trial.plan.max_steps < self.planner.most_steps

    def _launch(self, plan: Plan) -> Trial:
        subject, options = self.subject, self.planner.options._replace(max_steps=plan.max_steps)
        self.latest = results = Results()
        device = Device(options, results, self.progress)
        kernel = device.load(subject.ptx, subject.path).kernel(subject.entry.name)
        launch = Launch(plan.grid, plan.block, b"", plan.shared_bytes, plan.cooperative, plan.cluster)
        try:  # before its buffers are made, which grow with the grid
            admit(device.profile, kernel.entry, launch, kernel.static_shared_bytes)
        except LaunchRefused as refusal:
            raise refusal.naming(subject.name) from None
        parameters = bytearray(max((one.offset + one.size for one in subject.entry.parameters), default=0))
        for argument, value in plan.scalars:
            data = packed(argument.scalar, value)
            parameters[argument.offset : argument.offset + len(data)] = data
        row_bytes = _WIDEST_ELEMENT * plan.extent ** min(self.planner.rank, 2)
        for offset, buffer in self.pointers.items():
            pointer = buffer.allocate(device.memory, plan.repeats, row_bytes, plan.cursor_spacing)
            parameters[offset : offset + 8] = pointer.to_bytes(8, "little")
        return Trial(plan, results, device.launch(kernel, launch._replace(parameters=bytes(parameters))))

    def _grow(self, trial: Trial) -> bool:
        live = [buffer for buffer in self.buffers if buffer.pointer]
        grown = False
        for address in trial.outcome.stray_addresses if live else ():
            grown |= min(live, key=lambda buffer: abs(address - buffer.pointer)).stretch_to(address)
        return grown

    def _described(self, finding: Finding) -> Finding:
        """Measures offsets from the pointers, and says where made-up memory may be to blame."""
        memory = finding.memory
        buffer = self._buffer_of(memory) if memory and memory.space == "global" else None
        if finding.cause.kind == "out-of-bounds" and (reason := self._made_up(finding, buffer)):
            return finding._replace(unmodelled=f"`{self.subject.name}` {reason}")
        if memory and buffer and memory.parameter is None:
            return finding._replace(memory=memory._replace(offset=memory.offset - buffer.before))
        return finding

    def _buffer_of(self, memory: Memory) -> Buffer | None:
        if memory.parameter is not None:
            return self.pointers.get(self.subject.entry.parameters[memory.parameter].offset)
        return next((buffer for buffer in self.buffers if buffer.name == memory.variable), None)

    def _made_up(self, finding: Finding, buffer: Buffer | None) -> str | None:
        if isinstance(finding.cause, causes.SourceSize):
            return None
        frames = finding.parties[0].stack
        where = f" on line {frames[-1].line}" if frames else ""
        if buffer and not buffer.stated and isinstance(finding.cause, causes.OutOfBounds):
            limit = f"{LARGEST_REACH >> 20} MiB"
            return f"goes more than {limit} from `{buffer.name}`{where}; give its size with --arg"
        if finding.memory is None and not any(buffer.stated and not buffer.after for buffer in self.buffers):
            return (
                f"follows a pointer{where} that warpsan could not make up, such as one inside a structure; "
                "call the kernel from a main()"
            )
        return None
