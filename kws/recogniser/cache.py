"""A recogniser by name or folder: downloaded and converted once, into the user's cache."""

import hashlib
import json
import logging
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from kws.base.errors import KwsError, WorkerError
from kws.base.files import file_stamp, safe_name
from kws.base.settings import DEFAULT_RECOGNISER

log = logging.getLogger(__name__)

GRAPH = "model.onnx"
_CONVERSION = 1  # a part of the folder's name, so that a change to converting takes effect
_WANTED = ["*.json", "*.safetensors", "*.txt", "*.model", "README.md"]
_NEEDED = ("onnxruntime", "onnxscript", "platformdirs", "torch", "transformers")
_CREDITS = {DEFAULT_RECOGNISER: "by NVIDIA, CC BY 4.0"}


def converted(name: str) -> Path:
    """The folder appears whole or not at all, and a second run waits for the first."""
    if not all(map(find_spec, _NEEDED)):
        raise KwsError('this needs a large recogniser; in a clone of kws: pip install ".[large]"')
    from filelock import FileLock
    from platformdirs import user_cache_path

    is_folder = Path(name).is_dir()
    files = sorted(Path(name).resolve().iterdir()) if is_folder else []
    identity = repr((_CONVERSION, [(file, file_stamp(str(file))) for file in files] or name))
    digest = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:12]
    shown = str(Path(name).resolve()) if is_folder else name
    folder = user_cache_path("kws") / "recognisers" / f"{safe_name(shown)}-{digest}"
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not folder.is_dir():
                _convert(shown, source_of(name), folder)
    return folder


def source_of(name: str) -> Path:
    """The folder of the original model."""
    source = Path(name) if Path(name).is_dir() else _download(name)
    if not any(source.glob("*.safetensors")):
        raise KwsError(f"{name}: has no .safetensors weights, and pickled ones are never loaded")
    return source


def _check_kind(name: str, config: Path) -> None:
    """Before gigabytes are fetched for nothing."""
    kinds = json.loads(config.read_bytes()).get("architectures") or []
    if kinds and not any("CTC" in kind for kind in kinds):
        raise KwsError(f"{name}: is a {kinds[0]}, and kws needs a CTC model")


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    if not (sys.stderr.isatty() and log.isEnabledFor(logging.INFO)):
        disable_progress_bars()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        try:
            files = snapshot_download(name, allow_patterns=_WANTED, dry_run=True)
        except OSError:  # offline, but it may have been downloaded before
            return Path(snapshot_download(name, allow_patterns=_WANTED, local_files_only=True))
        _check_kind(name, Path(hf_hub_download(name, "config.json")))
        if size := sum(file.file_size or 0 for file in files if file.will_download):
            credit = f" ({_CREDITS[name]})" if name in _CREDITS else ""
            log.info("downloading %s%s from huggingface.co: %d MB", name, credit, size / 1e6 + 1)
        return Path(snapshot_download(name, allow_patterns=_WANTED))
    except (OSError, ValueError) as error:
        raise KwsError(
            f"{name}: is no folder, and huggingface.co has no such model or cannot be reached"
        ) from error


def _convert(name: str, source: Path, folder: Path) -> None:
    log.info("converting %s to 8 bits, once, in a minute or two: %s", name, folder)
    for abandoned in folder.parent.glob(f"{folder.name}.partial*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f"{folder.name}.partial", dir=folder.parent) as scratch:
        (made := Path(scratch) / "made").mkdir()
        command = [
            sys.executable,
            "-P",
            "-m",
            "kws.recogniser.converting",
            name,
            str(source),
            str(made),
        ]
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        log.debug("%s", result.stderr)
        if result.returncode < 0:
            raise WorkerError(f"{name}: converting was killed, perhaps for memory")
        if result.returncode:
            reason = result.stderr.strip().rpartition("\n")[2]
            raise KwsError(f"{name}: is not a CTC model that can be converted ({reason})")
        made.rename(folder)
