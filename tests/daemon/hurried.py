"""The real command line, with waits of minutes cut to moments, and optionally a pretend GPU.

HURRY holds JSON that overrides `agent.daemon.constants`. PRETEND_GPU names a JSON file that NVML's
answers are read from.
"""

import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pynvml

from agent.cli.main import main
from agent.daemon import constants

HURRIED = {
    "TICK_SECONDS": 0.2,
    "BUSY_SECONDS": 0.2,
    "RETRY_SECONDS": (0.1, 0.1),
    "WEBHOOK_SECONDS": 0.5,
}


def pretend_gpu(file):
    def card(handle):
        return SimpleNamespace(**json.loads(file.read_text()))

    pynvml.nvmlInit = pynvml.nvmlShutdown = lambda: None
    pynvml.nvmlDeviceGetHandleByIndex = lambda index: index
    pynvml.nvmlDeviceGetName = lambda handle: "Pretend GPU"
    pynvml.nvmlDeviceGetMemoryInfo = pynvml.nvmlDeviceGetUtilizationRates = card
    pynvml.nvmlDeviceGetTemperature = lambda handle, sensor: 61


if __name__ == "__main__":
    vars(constants).update(HURRIED | json.loads(os.environ.get("HURRY", "{}")))
    if "PRETEND_GPU" in os.environ:
        pretend_gpu(Path(os.environ["PRETEND_GPU"]))
    sys.exit(main())
