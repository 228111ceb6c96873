"""LLVM IR to object code to a shared library. Imported only when the cache lacks something."""

import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from warpsan.errors import BadInput


@cache
def _target() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.Target.from_default_triple().create_target_machine(
        cpu=binding.get_host_cpu_name(),
        features=binding.get_host_cpu_features().flatten(),
        opt=2,
        reloc="pic",
        codemodel="small",
    )


def object_code(ir: str, level: int = 2) -> bytes:
    """Compiles a module for this machine's processor, optimising at `level`."""
    from llvmlite import binding

    target = _target()
    module = binding.parse_assembly(ir)
    module.triple = target.triple
    module.data_layout = str(target.target_data)
    module.verify()
    tuning = binding.create_pipeline_tuning_options(speed_level=level)
    tuning.loop_unrolling = tuning.loop_vectorization = tuning.slp_vectorization = False
    passes = binding.create_pass_builder(target, tuning)
    passes.getModulePassManager().run(module, passes)
    return bytes(target.emit_object(module))


def link(objects: Sequence[bytes], output: str, flags: Sequence[str] = ()) -> None:
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.o") for number in range(len(objects))]
        for path, code in zip(paths, objects, strict=True):
            path.write_bytes(code)
        command = ["g++", "-shared", "-Wl,--as-needed,-z,noexecstack", *flags, "-o", output, *map(str, paths)]
        try:
            done = subprocess.run(command, capture_output=True, text=True, check=False)
        except FileNotFoundError:
            raise BadInput("g++ is not on PATH; install it (on Debian or Ubuntu: apt install g++)") from None
        if done.returncode:
            raise OSError(f"g++ could not link warpsan's generated code: {done.stderr.strip()}")
