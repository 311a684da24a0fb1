from tests.daemon.conftest import output, serve, watching

__all__ = ["output", "serve", "watching"]
