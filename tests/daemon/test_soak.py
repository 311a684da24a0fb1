import json
import shutil
import subprocess
import sys

import pytest

from benchmarks.soak import FAULTS, UNSHARE
from tests.conftest import environment


def test_a_night_of_each_fault_loses_nothing():
    if not shutil.which("unshare") or subprocess.call([*UNSHARE, "true"]):
        pytest.skip("filling a disk needs a mount namespace, which this machine does not allow")
    command = [sys.executable, "-m", "benchmarks.soak", "--nights", str(len(FAULTS))]
    result = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert list(json.loads(result.stdout)["nights"]) == FAULTS
