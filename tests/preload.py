"""What the server in `tests.forking` imports, so that none of its children has to."""

import gc
import pkgutil
from importlib import import_module

import agent

gc.disable()
for module in pkgutil.walk_packages(agent.__path__, "agent."):
    # The first runs a command, and the second loads DeepSpeed, which few commands do.
    if not module.name.endswith((".__main__", ".zero")):
        import_module(module.name)
import_module("transformers.models.qwen2.modeling_qwen2")
gc.freeze()  # Or each child's collector would touch, and so copy, all of the server's memory.
gc.enable()
