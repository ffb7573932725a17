"""The argument parser. Only the requested command loads its options, so `oplab --help` imports nothing slow."""

import argparse
import re
from typing import Any, NoReturn

from core.errors import InputError, make_unknown_name_error

PROGRAM_DESCRIPTION = "Train neural operators on dynamical systems, and compare them fairly."
COMMAND_SUMMARIES = {
    "serve": "Open the dashboard.",
    "solve": "Solve an ODE system with the classical solver.",
    "fit": "Train a network on an ODE system's equations.",
    "family": "Train one operator on solver output for a range of values.",
    "predict": "Write the trajectory of a family or a fit.",
    "generate": "Solve a PDE from random initial conditions.",
    "inspect": "Show what is inferred about a trajectory file.",
    "train": "Train a time stepper on trajectories.",
    "rollout": "Roll out a trained time stepper from given frames.",
    "export": "Write a trained time stepper as a torch.export program.",
    "evaluate": "Recompute the metrics of a run's stored network.",
    "plot": "Write a run's plots as an image, a page or an animation.",
    "study": "Train a grid of runs, and report on it.",
    "runs": "List every run.",
    "show": "Show a run, and the command that repeats it.",
    "stop": "Stop a run, keeping its weights.",
    "resume": "Complete a run's budget, or continue training with a new one.",
}

FLAG_PATTERN = re.compile(r"--[\w-]+")
NEGATIVE_VALUE_PATTERN = re.compile(r"-\.?\d")


class CommandParser(argparse.ArgumentParser):
    """An `ArgumentParser` that raises `InputError` instead of exiting."""

    def error(self, message: str) -> NoReturn:
        sentence = message[0].upper() + message[1:]
        raise InputError(f"{sentence}. See `{self.prog} --help`.")

    def list_flags(self) -> list[str]:
        """Return every option string that this parser accepts."""
        return list(self._option_string_actions)


def parse_arguments(argv: list[str]) -> tuple[str, dict[str, Any]]:
    """Parse a command line. `--help`, or an empty `argv`, prints the help and exits.

    Args:
        argv: The arguments after `oplab`.

    Returns:
        The command, and the keyword arguments for the function of that name in `core`. Options that were not given
        are omitted, so that the function's defaults apply. `--json` is included as `json`.

    Raises:
        InputError: If the command or an option is unknown, or a required argument is missing.
    """
    parser, command_parsers = _build_parsers()

    has_command = bool(argv) and not argv[0].startswith("-")
    if has_command:
        _load_options(argv[0], command_parsers)

    namespace, unknown_arguments = parser.parse_known_args(_attach_negative_values(argv) or ["--help"])
    keywords = vars(namespace)
    command = keywords.pop("command")

    if unknown_arguments:
        raise make_unknown_name_error("option", unknown_arguments[0], command_parsers[command].list_flags())
    return command, keywords


def _attach_negative_values(argv: list[str]) -> list[str]:
    """Join a value such as -8,0,4 or -1e3 to its flag with =, because argparse would take it for an option."""
    arguments: list[str] = []
    for argument in argv:
        follows_flag = bool(arguments) and FLAG_PATTERN.fullmatch(arguments[-1])
        if follows_flag and NEGATIVE_VALUE_PATTERN.match(argument):
            arguments[-1] += f"={argument}"
        else:
            arguments.append(argument)
    return arguments


def _build_parsers() -> tuple[CommandParser, dict[str, CommandParser]]:
    """Return the top-level parser and the parser of each command, which has no options yet."""
    parser = CommandParser(prog="oplab", description=PROGRAM_DESCRIPTION, allow_abbrev=False)
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    command_parsers = {}
    for command, summary in COMMAND_SUMMARIES.items():
        command_parsers[command] = subparsers.add_parser(
            command, help=summary, description=summary, argument_default=argparse.SUPPRESS, allow_abbrev=False
        )
    return parser, command_parsers


def _load_options(command: str, command_parsers: dict[str, CommandParser]) -> None:
    if command not in command_parsers:
        raise make_unknown_name_error("command", command, command_parsers)

    from core.cli.options import add_options

    add_options(command_parsers[command], command)
