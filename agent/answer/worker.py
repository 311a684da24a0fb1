"""The child process that answers questions and reads pages.

Its standard input is a socket. It receives the config, then one request at a time, and replies
to each with pieces of text, then a result or an error.
"""

import sys
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from pathlib import Path

from agent.errors import AgentError
from agent.storage import explain


def main() -> None:
    from agent.answer.tasks import Tasks  # Late, since the daemon imports this module to start it.

    with suppress(OSError):  # When memory runs out, the kernel must take this before a run.
        Path("/proc/self/oom_score_adj").write_text("1000")
    with Connection(sys.stdin.fileno()) as parent, ExitStack() as stack, suppress(EOFError):
        tasks = Tasks(parent.recv(), parent, stack)
        while True:
            tasks.gpu, task, arguments = parent.recv()
            try:
                reply = "result", getattr(tasks, task)(*arguments)
            except AgentError as error:
                reply = "error", error
            except OSError as error:
                reply = "error", AgentError(explain(error))
            parent.send(reply)


if __name__ == "__main__":
    main()
