"""The options of each command. Most are derived from the declarations of a settings class."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import param

from core.errors import InputError
from core.settings import ParameterSettings, Settings, format_flag, parse_number
from core.tasks.ode_common.solve_settings import SolveCommandSettings
from core.tasks.ode_family.settings import FamilySettings
from core.tasks.ode_fit.settings import FitSettings
from core.tasks.pde_stepper.settings import DataSettings, GenerateSettings, RolloutSettings, TrainSettings

MAX_LISTED_CHOICES = 8  # A setting with more choices has the metavar NAME.


class Argument:
    """A command-line argument that is not a setting. The parameters are those of `ArgumentParser.add_argument`."""

    def __init__(self, name: str, **argparse_keywords: Any) -> None:
        self.name = name
        self.argparse_keywords = argparse_keywords


@dataclass(frozen=True)
class CommandOptions:
    """What one command accepts.

    Attributes:
        arguments: The arguments that are not settings.
        settings_class: The class whose settings become options. Its subject becomes a positional argument.
        setting_names: The settings to include, or None for all.
        metavars: Metavars by setting name, instead of the one for the setting's type.
        has_json_output: Whether the command accepts `--json`.
    """

    arguments: Sequence[Argument] = ()
    settings_class: type[Settings] = Settings
    setting_names: Sequence[str] | None = None
    metavars: Mapping[str, str] = field(default_factory=dict)
    has_json_output: bool = True

    def get_declarations(self) -> dict[str, Any]:
        """Return the `param` declaration of each included setting, by name."""
        declarations = self.settings_class.get_declarations()
        if self.setting_names is None:
            return declarations
        return {name: declarations[name] for name in self.setting_names}


class AssignmentAction(argparse.Action):
    """Collects repeated NAME=VALUE options in a dictionary. Where the metavar has LOW:HIGH, that becomes a list."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        name, separator, value_text = values.partition("=")
        if not separator:
            raise InputError(f"{option_string} must have the form {self.metavar}; got {values!r}.")

        parts = value_text.split(":") if ":" in str(self.metavar) else [value_text]
        numbers = [parse_number(part.strip()) for part in parts]
        assignments = vars(namespace).setdefault(self.dest, {})
        assignments[name.strip()] = numbers if len(numbers) > 1 else numbers[0]


def _make_output_argument(file_types: str, *, required: bool = True) -> Argument:
    return Argument("--out", required=required, metavar="FILE", help=f"The {file_types} file to write.")


RUN_ARGUMENT = Argument("run", metavar="RUN", help="A run's name or directory.")
NAME_ARGUMENT = Argument("--name", help="The run's name; by default a numbered one.")
TENSORBOARD_ARGUMENT = Argument("--tensorboard", metavar="DIRECTORY", help="Also write TensorBoard logs there.")
JSON_ARGUMENT = Argument("--json", action="store_true", help="Print the result as JSON.")

SERVE_ARGUMENTS = [
    Argument("--port", type=parse_number, help="Default: 5006."),
    Argument("--address", help="Default: 127.0.0.1, for this computer only. Any other requires --basic-auth."),
    Argument("--basic-auth", metavar="FILE", help='Require a login, from a JSON file such as {"name": "password"}.'),
    Argument("--prefix", metavar="PATH", help="A path that precedes every URL, for a proxy that passes it on."),
    Argument("--data", metavar="DIRECTORY", help="A directory of trajectory files that the pages may read."),
]
ROLLOUT_ARGUMENTS = [
    RUN_ARGUMENT,
    Argument("--start", required=True, metavar="FILE.npy", help="(trajectories, frames, points), oldest frame first."),
    Argument("--steps", required=True, type=parse_number, metavar="N", help="The number of frames to predict."),
    _make_output_argument(".npy"),
]
EVALUATE_ARGUMENTS = [
    RUN_ARGUMENT,
    Argument("--data", metavar="FILE", help="Trajectories to use instead of the run's own test set."),
]
STUDY_ARGUMENTS = [
    Argument("study", metavar="NAME-OR-FILE", help="A built-in study, or the path of a TOML file."),
    Argument("--quick", action="store_true", help="A smaller grid, which ends within 3 minutes."),
    Argument("--paper", action="store_true", help="The paper's own sizes, recipe and seeds, for a GPU."),
    Argument("--scheduler", metavar="ADDRESS", help="Send the runs to this Dask cluster."),
    Argument("--out", metavar="DIRECTORY", help="Where to write results.csv and report.html."),
]

COMMAND_OPTIONS = {
    "serve": CommandOptions(SERVE_ARGUMENTS, has_json_output=False),
    "solve": CommandOptions(
        [_make_output_argument(".npz or .csv")], SolveCommandSettings, metavars={"times": "T1,T2,..."}
    ),
    "fit": CommandOptions([NAME_ARGUMENT, _make_output_argument(".npz or .csv", required=False)], FitSettings),
    "family": CommandOptions([NAME_ARGUMENT], FamilySettings, metavars={"vary": "NAME=LOW:HIGH"}),
    "predict": CommandOptions([RUN_ARGUMENT, _make_output_argument(".npz or .csv")], ParameterSettings),
    "generate": CommandOptions([_make_output_argument(".h5")], GenerateSettings),
    "inspect": CommandOptions([], DataSettings),
    "train": CommandOptions([NAME_ARGUMENT, TENSORBOARD_ARGUMENT], TrainSettings),
    "rollout": CommandOptions(ROLLOUT_ARGUMENTS, RolloutSettings),
    "export": CommandOptions([RUN_ARGUMENT, _make_output_argument(".pt2")]),
    "evaluate": CommandOptions(EVALUATE_ARGUMENTS, TrainSettings, ["device", "data_dt", "axes", "fields"]),
    "plot": CommandOptions([RUN_ARGUMENT, _make_output_argument(".png, .svg, .pdf, .html or .gif")]),
    "study": CommandOptions(STUDY_ARGUMENTS),
    "runs": CommandOptions(),
    "show": CommandOptions([RUN_ARGUMENT]),
    "stop": CommandOptions([RUN_ARGUMENT]),
    "resume": CommandOptions([RUN_ARGUMENT, TENSORBOARD_ARGUMENT], TrainSettings, ["seconds", "steps"]),
}


def add_options(parser: argparse.ArgumentParser, command: str) -> None:
    """Add every argument of `command` to its `parser`."""
    for argument in _list_arguments(COMMAND_OPTIONS[command]):
        parser.add_argument(argument.name, **argument.argparse_keywords)


def format_setting_name(command: str, setting_name: str) -> str:
    """Return a setting as the usage of `command` shows it: the metavar of a positional argument, or else a flag."""
    for argument in _list_arguments(COMMAND_OPTIONS[command]):
        if argument.name == setting_name:  # Only a positional argument has a name without dashes.
            return argument.argparse_keywords["metavar"]
    return format_flag(setting_name)


def _list_arguments(options: CommandOptions) -> list[Argument]:
    arguments = []
    for name, declaration in options.get_declarations().items():
        if name == options.settings_class.subject_name:
            arguments.append(Argument(name, metavar=name.upper(), help=declaration.doc))
        else:
            keywords = _get_argparse_keywords(declaration)
            if name in options.metavars:
                keywords["metavar"] = options.metavars[name]
            arguments.append(Argument(format_flag(name), dest=name, **keywords))

    arguments.extend(options.arguments)
    if options.has_json_output:
        arguments.append(JSON_ARGUMENT)
    return arguments


def _get_argparse_keywords(declaration: Any) -> dict[str, Any]:
    """Return the keywords of `add_argument` for a `param` declaration. The settings class validates the value."""
    if isinstance(declaration, param.Dict):
        return {"action": AssignmentAction, "metavar": "NAME=VALUE", "help": f"{declaration.doc} May be repeated."}

    help_text = declaration.doc
    if declaration.default is not None:
        help_text += f" Default: {declaration.default}."

    if isinstance(declaration, param.Boolean):
        return {"action": argparse.BooleanOptionalAction, "help": help_text}
    if isinstance(declaration, param.Selector):
        has_few_choices = len(declaration.objects) <= MAX_LISTED_CHOICES
        metavar = "|".join(declaration.objects) if has_few_choices else "NAME"
        return {"metavar": metavar, "help": help_text}
    if isinstance(declaration, param.String):
        return {"metavar": "TEXT", "help": help_text}
    return {"type": parse_number, "metavar": "N", "help": help_text}
