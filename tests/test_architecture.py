"""The rules of the layout that import-linter cannot hold."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import secondguess
from secondguess.api.parameters import parameters_of
from secondguess.cli.building import PYTHON_ONLY
from secondguess.cli.commands import app

SOURCE = Path(secondguess.__file__).parent
FUNCTIONS = {
    f"{prefix}{name.rstrip('_')}": member
    for prefix, module in (("", secondguess), ("study ", secondguess.study))
    for name in (*module.__all__, "list")
    if inspect.isfunction(member := getattr(module, name)) and not name.startswith("register")
}


def strings_in(path):
    tree = ast.parse(path.read_text(encoding="utf-8"))
    docstrings = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    constants = (node for node in ast.walk(tree) if isinstance(node, ast.Constant) and id(node) not in docstrings)
    return [node.value for node in constants if isinstance(node.value, str)]


def test_no_module_would_hide_a_public_function():
    assert not {path.stem for path in SOURCE.iterdir()} & {*FUNCTIONS, "problems", "check", "audit"}


@pytest.mark.slow
def test_the_library_names_options_and_leaves_their_spelling_to_each_interface():
    own = "cli/|terminal|presenter|upgrades|demo_data|serving/dashboard|printer"  # A terminal, or another program's.
    paths = (path for path in SOURCE.rglob("*.py") if not re.search(own, path.relative_to(SOURCE).as_posix()))
    spelled = [text for path in paths for text in strings_in(path) if re.search(r"(?<!ray start )--[a-z]", text)]
    assert spelled == []


def test_the_analysis_and_the_store_name_no_features_stage():
    paths = [path for name in ("analysis", "store") for path in (SOURCE / name).glob("*.py") if path.stem != "upgrades"]
    named = [
        text for path in paths for text in strings_in(path) if re.fullmatch(r"saliency|sweep|(shift|texts)\..*", text)
    ]
    assert named == []


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - {"load"}))
@pytest.mark.slow
def test_a_command_has_its_functions_options_and_defaults(name):
    command = typer.main.get_command(app)
    for word in name.split():
        command = command.commands[word]
    options = {option.name: option for option in command.params}
    for key, parameter in inspect.signature(FUNCTIONS[name]).parameters.items():
        assert parameters_of(FUNCTIONS[name])[key].help
        if key not in PYTHON_ONLY and isinstance(parameter.default, str | int | float):
            assert options[key].default == parameter.default
        assert (key in options) == (key not in PYTHON_ONLY)


def test_help_imports_no_numerical_library():
    heavy = "{'numpy', 'pandas', 'pydantic', 'torch'}"
    check = f"import sys, secondguess.cli; sys.exit(bool({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
