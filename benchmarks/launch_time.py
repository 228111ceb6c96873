"""Checks a program, and prints the seconds that its launches took. Usage: FILE [ARGUMENT...]"""

import sys
import time

from warpsan import api
from warpsan.device.device import Device

taken = []
untimed = Device.launch


def timed(*arguments):
    started = time.perf_counter()
    outcome = untimed(*arguments)
    taken.append(time.perf_counter() - started)
    return outcome


Device.launch = timed
report = api.check(sys.argv[1], args=sys.argv[2:])
print(sum(taken))
sys.exit(report.exit_status)
