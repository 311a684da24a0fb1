"""The command line with the GPU allocator capped: python -m benchmarks.capped BYTES ARGUMENTS."""

import sys

import torch

from agent.cli.main import main

torch.cuda.set_per_process_memory_fraction(
    min(1.0, int(sys.argv[1]) / torch.cuda.mem_get_info()[1])
)
sys.exit(main(sys.argv[2:]))
