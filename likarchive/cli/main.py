"""The ``likarchive`` command: its subcommands, and how errors and warnings reach the terminal."""

import warnings
from typing import Any

import click

from likarchive._version import __version__
from likarchive.cli import analysing, building, counting, exporting, inspecting
from likarchive.errors import LikarchiveError, LikarchiveWarning


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("default", LikarchiveWarning)
            warnings.showwarning = lambda message, *_: click.echo(f"Note: {message}", err=True)
            try:
                return super().invoke(ctx)
            except LikarchiveError as error:
                raise click.ClickException(str(error)) from error
            except MemoryError as error:
                raise click.ClickException("out of memory. Use a coarser grid or fewer toys.") from error
            except KeyboardInterrupt:
                click.echo("Interrupted.", err=True)
                ctx.exit(130)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="likarchive")
def main() -> None:
    """Publish, combine and summarize likelihood maps.

    \b
    Example:
      likarchive publish first.yaml second.yaml -o results
    """


for _command in (
    analysing.publish,
    building.build,
    building.import_,
    inspecting.validate,
    inspecting.info,
    analysing.combine,
    analysing.reduce,
    analysing.summarize,
    analysing.plot,
    analysing.limits,
    exporting.export,
    counting.count,
    counting.coverage,
):
    main.add_command(_command)
