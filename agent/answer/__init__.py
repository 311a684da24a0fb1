"""From a conversation to an answer with its sources; the process that serves it."""
