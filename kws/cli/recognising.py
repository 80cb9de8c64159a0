"""transcribe."""

from collections.abc import Sequence
from pathlib import Path

import click

from kws.cli import options
from kws.cli.options import Invocation, command, exit_status

_MANIFESTS = ("tsv", "csv", "jsonl")


@command("kws transcribe calls/ -o calls.ctm", uses="vad recogniser.model recogniser.device")
@options.inputs
@options.recogniser
@options.output
@click.option(
    "--format",
    "form",
    type=click.Choice(["ctm", "manifest", "srt", "vtt"]),
    help="[default: by the name after -o, else ctm]",
)
@options.workers
@options.allow_commands
def transcribe(
    call: Invocation,
    inputs: Sequence[str],
    output: Path | None,
    form: str | None,
    allow_commands: bool,
) -> int:
    """Write a large recogniser's words and their times.

    The CTM serves as a reference and the manifest as a training corpus; both are marked as
    model-labelled. INPUT may be a thorough index. For subtitles of several recordings, -o names a
    folder.
    """
    from kws.batch.inputs import resolve_inputs, stored_recogniser
    from kws.batch.transcribing import Transcription
    from kws.formats.folders import file_names
    from kws.formats.outputs import TRANSCRIPT, check_replaceable
    from kws.formats.transcripts import TRANSCRIPT_WRITERS

    suffix = output.suffix.lower()[1:] if output else ""
    if form == "manifest":
        form = suffix if suffix in _MANIFESTS else "tsv"
    form = form or (suffix if suffix in TRANSCRIPT_WRITERS else "ctm")
    call.follow(stored_recogniser(inputs))
    tasks, faults = resolve_inputs(inputs, allow_commands=allow_commands)
    status, paths = exit_status(faults), []
    if form in ("srt", "vtt") and (len(tasks) != 1 or (output and output.is_dir())):
        if not output or suffix == form:
            raise click.UsageError(f"subtitles of {len(tasks)} recordings need -o FOLDER")
        paths = [output / f"{n}.{form}" for n in file_names(t.recording.name for t in tasks)]
    for path in paths or filter(None, [output]):
        check_replaceable(path, TRANSCRIPT)
    transcription, write = Transcription(call.config(), tasks), TRANSCRIPT_WRITERS[form]
    name, transcripts = transcription.recogniser.vocabulary.title, iter(transcription)
    targets: Sequence[Path | None] = [*paths] or [output]
    for target in targets:
        read = () if paths else (file for task in tasks for file in task.recording.files)
        with call.results(target, TRANSCRIPT, read) as file:
            write(file, [next(transcripts)] if paths else transcripts, name)
    return status or min(len(transcription.failures), 1)
