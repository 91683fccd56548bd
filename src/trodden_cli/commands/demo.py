"""`trodden demo`."""

from argparse import ArgumentParser

from trodden_cli.commands.arguments import add_store
from trodden_cli.demo import story


def register(parser: ArgumentParser) -> None:
    add_store(parser, required=False)
    parser.set_defaults(run=lambda given: story.run(given.store))
