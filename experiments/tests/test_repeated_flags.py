import pytest
import typer
from typer.testing import CliRunner

from lastbyte.experiments.cli.app import app

SINGLE_FLAGS = [
    (name, flag)
    for name, command in typer.main.get_command(app).commands.items()
    for flag in command.params
    if flag.param_type_name == "option" and not flag.multiple
]


@pytest.mark.parametrize(("command", "flag"), SINGLE_FLAGS, ids=lambda each: getattr(each, "name", each))
def test_a_second_value_is_never_dropped(command, flag):
    name = flag.opts[0]
    twice = [name, *(flag.secondary_opts or [name])] if flag.is_flag else [name, "1", f"{name}=2"]
    error = CliRunner().invoke(app, [command, *twice]).exception
    assert str(error).startswith(name)
    assert "given 2 times" in str(error)
