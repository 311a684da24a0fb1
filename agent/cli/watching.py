from agent.cli.commands import AddCommand


def register(add: AddCommand) -> None:
    pass
