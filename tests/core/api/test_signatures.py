"""The signatures and docstrings of the exported functions, against the settings classes and the command line."""

import argparse
import ast
import doctest
import inspect
import re
from typing import Literal, get_args, get_origin

import pytest

import core
from core.cli.options import COMMAND_OPTIONS, add_options
from core.cli.parser import COMMAND_SUMMARIES

FUNCTION_NAMES = list(COMMAND_SUMMARIES)
FUNCTIONS_WITH_SETTINGS = [name for name in FUNCTION_NAMES if COMMAND_OPTIONS[name].get_declarations()]
PYTHON_ONLY_PARAMETERS = {"progress", "callback", "model"}  # `model` as a factory.


def get_parameters(function_name):
    return inspect.signature(getattr(core, function_name)).parameters


def get_docstring(function_name):
    return inspect.getdoc(getattr(core, function_name))


def list_documented_parameters(function_name):
    arguments_section = get_docstring(function_name).partition("Args:\n")[2].partition("\n\n")[0]
    return re.findall(r"^    (\w+): ", arguments_section, re.MULTILINE)


def list_option_names(command):
    parser = argparse.ArgumentParser(add_help=False)
    add_options(parser, command)
    return {action.dest for action in parser._actions} - {"json"}


def list_example_calls(function_name):
    """Return the syntax tree of each call to `core.<function_name>` in that function's examples."""
    examples = doctest.DocTestParser().get_examples(get_docstring(function_name))
    tree = ast.parse("".join(example.source for example in examples))
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return [call for call in calls if ast.unparse(call.func) == f"core.{function_name}"]


def test_exported_functions_are_the_commands():
    exported_functions = [name for name in core.__all__ if inspect.isfunction(getattr(core, name))]

    assert sorted(exported_functions) == sorted(FUNCTION_NAMES)


@pytest.mark.parametrize("function_name", FUNCTION_NAMES)
def test_signature_is_explicit_and_annotated(function_name):
    for parameter in get_parameters(function_name).values():
        assert parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        assert parameter.annotation is not parameter.empty


@pytest.mark.parametrize("function_name", FUNCTION_NAMES)
def test_signature_has_the_options_of_its_command(function_name):
    option_names = list_option_names(function_name)
    parameter_names = set(get_parameters(function_name))

    assert option_names <= parameter_names
    assert parameter_names - option_names <= PYTHON_ONLY_PARAMETERS


@pytest.mark.parametrize("function_name", FUNCTIONS_WITH_SETTINGS)
def test_signature_has_the_defaults_of_its_settings(function_name):
    options = COMMAND_OPTIONS[function_name]
    parameters = get_parameters(function_name)

    for name, declaration in options.get_declarations().items():
        if name == options.settings_class.subject_name:
            assert parameters[name].default is inspect.Parameter.empty
        else:
            expected_default = None if declaration.default == {} else declaration.default
            assert parameters[name].default == expected_default, name
            assert parameters[name].kind is inspect.Parameter.KEYWORD_ONLY, name


@pytest.mark.parametrize("function_name", FUNCTIONS_WITH_SETTINGS)
def test_signature_literals_are_the_choices_of_its_settings(function_name):
    parameters = get_parameters(function_name)

    for name, declaration in COMMAND_OPTIONS[function_name].get_declarations().items():
        annotation = parameters[name].annotation
        if get_origin(annotation) is Literal:
            assert list(get_args(annotation)) == list(declaration.objects), name


@pytest.mark.parametrize("function_name", FUNCTION_NAMES)
def test_docstring_lists_every_parameter_in_order(function_name):
    assert list_documented_parameters(function_name) == list(get_parameters(function_name))


@pytest.mark.parametrize("function_name", FUNCTION_NAMES)
def test_docstring_describes_the_result(function_name):
    assert "\nReturns:\n" in get_docstring(function_name)


@pytest.mark.parametrize("function_name", FUNCTION_NAMES)
def test_docstring_example_matches_the_signature(function_name):
    (call,) = list_example_calls(function_name)
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}

    inspect.signature(getattr(core, function_name)).bind(*call.args, **keywords)
