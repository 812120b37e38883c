"""Times whole processes."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

MIDAS_EXECUTABLE = str(Path(sys.executable).with_name("midas-es"))


@dataclass(frozen=True, order=True)
class Timing:
    seconds: float
    peak_memory_mib: float  # the peak of its largest process


def time_command(*command: object, working_directory: Path | None = None) -> Timing:
    """Run `command`, and return its duration and peak memory. A failure raises `CalledProcessError`."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    start = perf_counter()
    process = subprocess.Popen(
        list(map(str, command)), cwd=working_directory, env=environment, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Timing(perf_counter() - start, usage.ru_maxrss / 1024)
