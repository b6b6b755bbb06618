import pytest
import typer

from legato.cli import app
from tests.support.doc_examples import examples
from tests.support.servers import ROOT


@pytest.mark.parametrize("example", examples("docs/cli.md"))
def test_the_examples_run(example, piper_server, tmp_path):
    example.run(piper_server, tmp_path)


def test_every_command_and_flag_is_in_the_manual():
    manual = (ROOT / "docs/cli.md").read_text(encoding="utf-8")
    commands = dict(typer.main.get_command(app).commands)
    commands |= commands["voices"].commands
    flags = {
        flag for command in commands.values() for p in command.params for flag in p.opts if flag[0] == "-"
    }
    assert len(flags) > 40
    assert [name for name in (*commands, *flags) if name not in manual] == []
    assert [flag.name for flag in commands["serve"].params if not flag.envvar] == []
