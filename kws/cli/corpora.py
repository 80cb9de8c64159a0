"""check, keywords, vad and features."""

from collections.abc import Sequence
from pathlib import Path

import click

from kws.cli import options
from kws.cli.options import FILE_OR_FOLDER, Settings, command, exit_status, results


@command("kws check data/train --language ko")
@click.argument("corpora", nargs=-1, required=True, type=FILE_OR_FOLDER, metavar="CORPUS...")
@options.language
@options.workers
@options.allow_commands
def check(settings: Settings, corpora: Sequence[Path], allow_commands: bool) -> int:
    """Say what a corpus holds, and list every fault in it."""
    from kws.corpus.checking import check_corpus
    from kws.corpus.discovery import read_corpus
    from kws.model.folder import pronouncer_for

    config, status = settings.config(), 0
    pronouncer = pronouncer_for(config.text)
    for path in corpora:
        found = check_corpus(
            read_corpus(path, allow_commands=allow_commands), pronouncer, config.run
        )
        click.echo(f"{path}\n{found}")
        status |= bool(found.faults)
    return status


@command("kws keywords data/test --count 50 -o keywords.txt")
@click.argument("corpora", nargs=-1, required=True, type=FILE_OR_FOLDER, metavar="CORPUS...")
@click.option("--count", type=click.IntRange(1), default=100, show_default=True)
@click.option(
    "--fewest-phones", default=5, show_default=True, help="Shorter words are passed over."
)
@options.language
@options.output
def keywords(
    settings: Settings, corpora: Sequence[Path], count: int, fewest_phones: int, output: Path | None
) -> None:
    """List a transcribed corpus's commonest long words, to test a model with."""
    from kws.corpus.checking import commonest_words
    from kws.corpus.discovery import read_corpora
    from kws.model.folder import pronouncer_for

    utterances = read_corpora(corpora, allow_commands=True).utterances  # only text is read
    words = commonest_words(utterances, pronouncer_for(settings.config().text), fewest_phones)
    with results(output, *corpora, *{file for u in utterances for file in u.files}) as file:
        file.writelines(f"{word}\n" for word in sorted(words[:count]))


@command("kws vad call.wav")
@options.inputs
@options.output
@options.workers
@options.allow_commands
def vad(
    settings: Settings, inputs: Sequence[str], output: Path | None, allow_commands: bool
) -> int:
    """List the stretches of speech, as TSV."""
    from kws.batch.extracting import write_segments

    tasks, faults = options.audio_tasks(inputs, allow_commands)
    files = (file for task in tasks for file in task.recording.files)
    with results(output, *inputs, *files, *settings.files) as file:
        faults += write_segments(tasks, settings.config(), file)
    return exit_status(faults)


@command("kws features calls/ -o mfcc/")
@options.inputs
@options.output_folder("A folder, or NAME.npy for one recording.")
@options.workers
@options.allow_commands
def features(settings: Settings, inputs: Sequence[str], output: Path, allow_commands: bool) -> int:
    """Write MFCCs with deltas and deltas of deltas, as .npy files.

    Row t starts at t / 100 seconds. A file with several channels gives (frames, channels, 39).
    """
    from kws.batch.extracting import write_features

    tasks, faults = options.audio_tasks(inputs, allow_commands)
    return exit_status(faults + write_features(tasks, settings.config(), output))
