"""What the commands share: options, settings and output."""

import functools
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from kws.base.settings import Config
    from kws.batch.inputs import Task
    from kws.model.folder import Model

log = logging.getLogger("kws")
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FILE_OR_FOLDER = click.Path(exists=True, path_type=Path)
NEW_PATH = click.Path(path_type=Path)

inputs = click.argument("inputs", nargs=-1, required=True, type=click.Path(), metavar="INPUT...")
model = click.option(
    "-m", "--model", "model_folder", type=FILE_OR_FOLDER, help="A model [default: bundled English]."
)
output = click.option("-o", "--output", type=NEW_PATH, help="Write here, not to standard output.")
allow_commands = click.option(
    "--allow-commands", is_flag=True, help="Run the commands that a wav.scp holds."
)


def together(*decorators: Decorator) -> Decorator:
    return lambda function: functools.reduce(lambda f, add: add(f), decorators[::-1], function)


def output_folder(about: str) -> Decorator:
    return click.option("-o", "--output", type=NEW_PATH, required=True, help=about)


def setting(key: str, *flags: str, **details: Any) -> Decorator:
    """An option that is short for `--set key=VALUE`."""
    return click.option(*flags, key.replace(".", "__"), **details)


workers = together(
    setting("run.jobs", "-j", "--jobs", metavar="N", help="Worker processes [default: all cores]."),
    setting("run.scheduler", "--scheduler", metavar="ADDRESS", help="Run on a Dask cluster."),
)
language = together(
    setting("text.language", "--language", metavar="en|ko|letters", help="[default: en]"),
    setting("text.lexicon", "--lexicon", metavar="FILE", help="Your own words and phones."),
)


class Settings:
    """The files and flags of one command line. Later ones win: -c, then --set, then options."""

    def __init__(
        self, files: Iterable[Path], assignments: Iterable[str], flags: dict[str, Any]
    ) -> None:
        from kws.base.config import Change, parse_assignment, read_changes

        self.files = list(files)
        self._changes = [change for file in self.files for change in read_changes(file)]
        self._changes += map(parse_assignment, assignments)
        self._changes += [Change(k, v, "command line") for k, v in flags.items() if v is not None]
        self.config()  # every command refuses bad settings, even one that does not use them

    def config(self, base: "Config | None" = None) -> "Config":
        from kws.base.config import apply_changes
        from kws.base.settings import Config

        return apply_changes(base or Config(), self._changes)

    def for_model(self, folder: Path | None) -> tuple["Model", "Config"]:
        from kws.model.folder import Model

        loaded = Model(folder)
        return loaded, loaded.fitted(self.config(loaded.card.config))


def command(example: str) -> Callable[[Callable[..., int | None]], click.Command]:
    """A command with the common options. Its function takes `Settings` first."""

    def make(function: Callable[..., int | None]) -> click.Command:
        @functools.wraps(function)
        def run(
            files: list[Path], assignments: list[str], quiet: bool, verbose: bool, **given: Any
        ) -> int | None:
            log.setLevel(logging.ERROR if quiet else logging.DEBUG if verbose else logging.INFO)
            flags = {k.replace("__", "."): given.pop(k) for k in list(given) if "__" in k}
            return function(Settings(files, assignments, flags), **given)

        made = click.command(epilog=f"\b\nExample:\n  {example}")(run)
        made.params += [
            click.Option(
                ["-c", "--config", "files"], multiple=True, type=FILE, help="YAML settings."
            ),
            click.Option(
                ["--set", "assignments"],
                multiple=True,
                metavar="KEY=VALUE",
                help="One setting; see `kws config`.",
            ),
            click.Option(["-q", "--quiet"], is_flag=True, help="Print errors only."),
            click.Option(["-v", "--verbose"], is_flag=True, help="Print details."),
        ]
        return made

    return make


@contextmanager
def results(path: Path | None, *inputs: Path | str | None) -> Iterator[IO[str]]:
    from kws.base.files import refuse_overwrite, writing

    if path is None:
        yield sys.stdout
        return
    refuse_overwrite(path, inputs)
    with writing(path) as file:
        yield file


def audio_tasks(inputs: Sequence[str], allow_commands: bool) -> tuple[list["Task"], list[str]]:
    from kws.batch.inputs import require_audio, resolve_inputs

    tasks, faults = resolve_inputs(inputs, allow_commands=allow_commands)
    require_audio(tasks)
    return tasks, faults


def exit_status(failures: Iterable[str]) -> int:
    """Name each failure."""
    status = 0
    for failure in failures:
        log.error("%s", failure)
        status = 1
    return status
