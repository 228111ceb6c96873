from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")
ANSWERS = {
    "recursion": "right\n",
    "indirect_calls": "right\n",
    "structures": "right\n",
    "jumps": "right\n",
    "libraries": "order 123 2.50 480 864 96 120 7\n",
    "slow_waits": "300 50 2016 40 5\n",
}


@pytest.mark.parametrize("flags", [[], ["-G"]], ids=["optimised", "debug"])
@pytest.mark.parametrize("name", ANSWERS)
def test_answer(warpsan, name, flags):
    done = warpsan("check", *flags, PROGRAMS / f"{name}.cu")
    assert (done.stdout, done.returncode) == (ANSWERS[name], 0), done.stderr
