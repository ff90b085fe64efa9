"""Options and output that several commands share."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from likarchive.present.result import Result

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def stack(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


force = click.option("--force", is_flag=True, help="Overwrite existing output.")


def output(what: str) -> Decorator:
    """A required ``-o``, with ``--force``."""
    return stack(click.option("-o", "--output", required=True, metavar="PATH", help=what), force)


result_output = stack(
    click.option("-o", "--output", metavar="PATH", help="Write to a .yaml, .json, .tex, .md or .csv file."),
    click.option(
        "--format",
        type=click.Choice(["text", "yaml", "json", "tex", "md", "csv"], case_sensitive=False),
        default="text",
        help="Format on standard output.",
    ),
    force,
)


def emit(result: "Result", output: str | None, format: str, force: bool) -> None:
    """Finish a command that has the ``result_output`` options."""
    if output:
        result.save(output, force)
    else:
        click.echo(result.render(format), nl=False)


def assignments(_: click.Context, option: click.Parameter, items: Iterable[str]) -> dict[str, str]:
    """The callback of an option that is repeated as ``NAME=VALUE``."""
    pairs = {}
    for item in items:
        name, _equals, value = (part.strip() for part in item.partition("="))
        if not (name and value):
            raise click.BadParameter(f"'{item}' is not of the form {option.metavar}")
        if name in pairs:
            raise click.BadParameter(f"{name} is given twice")
        pairs[name] = value
    return pairs
