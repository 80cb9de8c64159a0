"""detect, verify, index and pronounce."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kws.cli import options
from kws.cli.options import FILE, Settings, command, exit_status, setting

if TYPE_CHECKING:
    from kws.model.folder import Model
    from kws.text.keywords import Keyword

_keyword_options = options.together(
    click.option(
        "-k",
        "--keyword",
        "phrases",
        multiple=True,
        help="A word or phrase, perhaps with its /phones/.",
    ),
    click.option("--keywords", "keyword_file", type=FILE, help="A file of them, or a NIST kwlist."),
    click.option("--lexicon", type=FILE, help="Pronunciations to use before the model's."),
)
_decision_options = options.together(
    setting(
        "confidence.measure",
        "--cm",
        metavar="NAME",
        help="calibrated [default], posterior, rlj, ncm, rlj-bms or ncm-bms.",
    ),
    setting("confidence.threshold", "--threshold", metavar="T", help="Accept scores from T up."),
    setting(
        "confidence.fa_per_hour",
        "--fa-per-hour",
        metavar="RATE",
        help="Choose T for so many false alarms per keyword per hour.",
    ),
    click.option(
        "--all", "keep_rejected", is_flag=True, help="Print rejected candidates too, for sweeps."
    ),
    options.output,
    click.option(
        "--format",
        "form",
        type=click.Choice(["tsv", "csv", "jsonl", "ctm", "kwslist"]),
        help="[default: by the name after -o, else tsv]",
    ),
    options.workers,
    options.allow_commands,
)


def _keywords(
    model: "Model", phrases: Sequence[str], file: Path | None, lexicon: Path | None
) -> list["Keyword"]:
    from kws.text.keywords import distinct_keywords, parse_keyword, read_keywords, with_lexicon
    from kws.text.lexicon import read_lexicon

    listed = [parse_keyword(phrase, "-k") for phrase in phrases]
    keywords = distinct_keywords(listed + (read_keywords(file) if file else []))
    if lexicon:
        return with_lexicon(keywords, read_lexicon(lexicon, model.card.phones.split()))
    return keywords


def _search(
    settings: Settings,
    inputs: Sequence[str],
    model_folder: Path | None,
    phrases: Sequence[str],
    keyword_file: Path | None,
    lexicon: Path | None,
    keep_rejected: bool,
    output: Path | None,
    form: str | None,
    hits: Path | None = None,
    **reading: Any,
) -> int:
    """`detect` or, with saved `hits`, `verify`."""
    from kws.base.files import refuse_overwrite
    from kws.batch.detection import Detection, with_candidates
    from kws.batch.inputs import resolve_inputs
    from kws.formats.hits import keywords_of, read_hits, read_sidecar, sidecar_path, write_sidecar
    from kws.formats.writing import WRITERS, format_of
    from kws.spotting.explaining import announce

    model, config = settings.for_model(model_folder)
    keywords = _keywords(model, phrases, keyword_file, lexicon)
    if hits:
        saved = read_hits(hits)
        keywords = keywords or keywords_of(saved, read_sidecar(hits))
    detection = Detection(model, config, keywords, keep_rejected=keep_rejected)
    announce(detection.detector)
    tasks, faults = resolve_inputs(inputs, **reading)
    detection.check(tasks)
    tasks = with_candidates(tasks, saved, keywords, faults) if hits else tasks
    status, write = exit_status(faults), WRITERS[form or format_of(output)]
    if output:
        read = [hits, keyword_file, lexicon, *inputs, *settings.files]
        read += (file for task in tasks for file in task.recording.files)
        refuse_overwrite(output, read)
        refuse_overwrite(sidecar_path(output), read)
        detection.to_file(tasks, output, write)
    else:
        # `> hits.tsv` deserves its sidecar too, unless the file holds other runs' output as well.
        target = Path("/dev/stdout").resolve()
        is_own = target.suffix[1:] in WRITERS and target.is_file() and not target.stat().st_size
        sys.stdout.reconfigure(line_buffering="-" in inputs)  # type: ignore[union-attr]
        detection.to_stream(tasks, sys.stdout, write)
        if is_own:
            write_sidecar(target, detection.sidecar())
    return status or min(detection.failures, 1)


@command('kws detect -k "credit card" -k refund calls/ -o hits.tsv')
@options.inputs
@options.model
@_keyword_options
@_decision_options
@click.option("--rate", "raw_rate", default=8000, show_default=True, help="Of raw PCM in a pipe.")
def detect(settings: Settings, **given: Any) -> int:
    """Find keywords in audio.

    INPUT is an audio file, a folder, a corpus, an index, or - for WAV or raw PCM from a pipe.
    With -o, a run that was cut short carries on when it is started again.
    """
    return _search(settings, **given)


@command("kws verify hits.tsv calls/ --cm rlj-bms --all -o rescored.tsv")
@click.argument("hits", type=FILE)
@options.inputs
@options.model
@_keyword_options
@_decision_options
def verify(settings: Settings, **given: Any) -> int:
    """Score saved candidates again, without searching.

    The keywords are those of the run that found them, unless you name some.
    """
    return _search(settings, **given)


@command("kws index calls/ -o calls.index && kws detect -k refund calls.index")
@options.inputs
@options.model
@options.output_folder("The index folder.")
@options.workers
@options.allow_commands
def index(
    settings: Settings,
    inputs: Sequence[str],
    model_folder: Path | None,
    output: Path,
    allow_commands: bool,
) -> int:
    """Listen once, so that any keyword can be found quickly later.

    Run it again to add recordings, or to catch up with those that changed.
    """
    from kws.batch.detection import build_index

    model, config = settings.for_model(model_folder)
    tasks, faults = options.audio_tasks(inputs, allow_commands)
    status = exit_status(faults)
    return min(build_index(model, config, tasks, output), 1) or status


@command("kws pronounce object Kubernetes B2B")
@click.argument("words", nargs=-1, metavar="[KEYWORD]...")
@options.model
@_keyword_options
def pronounce(
    settings: Settings,
    words: Sequence[str],
    model_folder: Path | None,
    phrases: Sequence[str],
    keyword_file: Path | None,
    lexicon: Path | None,
) -> None:
    """Show how keywords are pronounced, and what they may be confused with."""
    from kws.spotting.explaining import explain

    model, _ = settings.for_model(model_folder)
    if not (keywords := _keywords(model, [*words, *phrases], keyword_file, lexicon)):
        raise click.UsageError("name at least one keyword")
    for explanation in explain(model, keywords):
        click.echo(explanation)
