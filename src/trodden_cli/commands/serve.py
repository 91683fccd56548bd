"""`trodden serve`."""

import logging
import os
from argparse import SUPPRESS, ArgumentParser, Namespace
from functools import partial

from trodden.errors import TroddenError
from trodden.readers.policy import read_policy
from trodden.readers.tools import read_catalogue
from trodden_cli.commands.arguments import (
    add_config,
    add_policy,
    add_sandbox,
    add_tools,
    add_venue,
    venue_options,
)
from trodden_cli.options import Options, catalogue_from
from trodden_cli.serving.machine import stop_with_parent, supervise
from trodden_cli.serving.services import serve
from trodden_cli.serving.terms import configure_any_agent
from trodden_jobs.sandbox import load_sandbox
from trodden_services.fleet.process import run_process, run_service
from trodden_services.fleet.settings import SERVICES, Settings, read_settings

log = logging.getLogger(__name__)


def register(parser: ArgumentParser) -> None:
    choices = [*SERVICES, "all"]
    parser.add_argument("service", choices=choices, metavar="SERVICE", help=", ".join(choices))
    add_config(parser)
    add_tools(parser)
    add_policy(parser)
    add_sandbox(parser)
    add_venue(parser)
    parser.add_argument("--parent-pipe", type=int, help=SUPPRESS)
    parser.epilog = (
        "--tools, --policy and --sandbox are for `all`, and for agents with no terms of their own."
    )
    parser.set_defaults(run=run)


def run(given: Namespace) -> int:
    venue = {f"TRODDEN_VERIFIER_{name.upper()}": str(value) for name, value in venue_options(given).items()}
    if venue and given.service not in ("verifier", "all"):
        raise TroddenError("only `serve verifier` and `serve all` take --ray, --workers and --case-seconds")
    settings = read_settings(given.config, {**os.environ, **venue})
    sets_terms = any((given.tools, given.policy, given.sandbox))
    if given.service != "all":
        if sets_terms:
            raise TroddenError(
                "only `serve all` takes --tools, --policy and --sandbox; see `trodden configure`"
            )
        if given.parent_pipe is not None:
            stop_with_parent(given.parent_pipe)
        return run_service(given.service, settings, partial(serve, given.service))
    sandbox = given.sandbox or settings.verifier.sandbox
    options = _options(given, sandbox) if sets_terms else None
    inherited = {"TRODDEN_CONFIG": given.config, "TRODDEN_VERIFIER_SANDBOX": sandbox}
    environment = venue | {name: str(value) for name, value in inherited.items() if value}
    return run_process("all", settings, partial(_serve_all, settings, options, environment))


def _options(given: Namespace, spec: str | None) -> Options:
    sandbox = load_sandbox(spec) if spec else None
    catalogue = read_catalogue(given.tools) if given.tools else catalogue_from(sandbox) if sandbox else None
    return Options(catalogue, sandbox, read_policy(given.policy) if given.policy else None)


async def _serve_all(settings: Settings, options: Options | None, environment: dict[str, str]) -> None:
    if options:
        await configure_any_agent(settings.kafka, options)
        if options.policy and options.policy.lab:
            log.warning("the gateway serves agents under the lab policy, which is for benchmarks only")
            environment = {**environment, "TRODDEN_GATEWAY_ALLOW_LAB": "true"}
    await supervise(environment)
