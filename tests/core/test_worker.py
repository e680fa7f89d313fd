import math
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from symderive.core import worker


def test_results_and_errors_come_back_from_one_other_process():
    first = worker.run(os.getpid, seconds=30)
    with pytest.raises(ValueError, match=r"domain|nonnegative"):
        worker.run(math.sqrt, -1, seconds=30)
    assert worker.run(os.getpid, seconds=30) == first != os.getpid()


def test_a_job_inside_a_long_library_call_is_stopped_and_the_next_one_runs():
    with pytest.raises(worker.OutOfTime):
        worker.run(math.factorial, 10**9, seconds=0.05)
    assert worker.run(abs, -2, seconds=30) == 2


def test_a_worker_that_dies_is_reported():
    with pytest.raises(worker.OutOfTime, match="ended"):
        worker.run(os._exit, 1, seconds=30)


def test_threads_get_their_own_answers():
    with ThreadPoolExecutor(2) as pool:
        found = pool.map(lambda n: worker.run(abs, -n, seconds=30), range(6))
    assert list(found) == list(range(6))


@pytest.mark.skipif(not sys.platform.startswith("linux"), reason="looks in /proc")
def test_a_busy_worker_ends_with_its_parent():
    script = (
        "import os, threading, time; from symderive.core import worker\n"
        "print(worker.run(os.getpid, seconds=30), flush=True)\n"
        "threading.Timer(0.2, os._exit, [0]).start()\n"
        "worker.run(time.sleep, 600, seconds=600)"
    )
    child = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout

    def is_running():
        try:
            with open(f"/proc/{int(child)}/stat") as status:
                return status.read().rpartition(")")[2].split()[0] != "Z"
        except (FileNotFoundError, ProcessLookupError):
            return False

    for _ in range(600):
        if not is_running():
            break
        time.sleep(0.05)
    assert not is_running()
