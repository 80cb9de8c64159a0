#!/usr/bin/env bash
# Calibrates the efforts careful and thorough. About ten minutes on two cores.
# Usage: run.sh CORPORA_FOLDER
# The folder holds en-crowd, en-train, en-voices and noise. Needs the large extra. Run it again
# whenever the bundled model or the default recogniser changes.

# shellcheck source=recipes/stages.sh
source "$(dirname "$0")/../stages.sh"
expect 1 1
stage 1 "Speech and keywords" python3 "$recipes/recogniser/sets.py" "${arguments[0]}" "$out/sets"
stage 2 "Posteriors" kws index --effort thorough "$out"/sets/*.tsv -o "$out/index"
stage 3 "Thorough" python3 "$recipes/recogniser/calibrate.py" thorough "$out"
stage 4 "Careful" python3 "$recipes/recogniser/calibrate.py" careful "$out"
echo "To bundle them, copy $out/*.npz to kws/bundled/recogniser." >&2
