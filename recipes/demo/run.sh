#!/usr/bin/env bash
# Every stage, on the small synthetic corpus in data/.
# Usage: run.sh

# shellcheck source=recipes/stages.sh
source "$(dirname "$0")/../stages.sh"
expect 0 0
data=$(cd "$recipes/../data" && pwd)
model=$out/model
hits=$out/hits.tsv
reference=$out/reference.ctm

stage 1 "Check the corpus" kws check "$data/train.tsv" "$data/test.tsv"
stage 2 "Find the speech" kws vad "$data/test.tsv" -o "$out/speech.tsv"
stage 3 "MFCCs" kws features "$data/test.tsv" -o "$out/mfcc"
stage 4 "Train" kws train "$data/train.tsv" -o "$model" -c "$configs/small.yaml"
stage 5 "Align" kws align -m "$model" "$data/test.tsv" -o "$reference"
stage 6 "Anti-phone sets" saving "$out/anti-phones.tsv" kws bms -m "$model" --count 7
stage 7 "Detect" kws detect -m "$model" --keywords "$data/keywords.txt" "$data/test.tsv" \
    --all -o "$hits"
stage 8 "Verify with the paper's measure" kws verify "$hits" "$data/test.tsv" -m "$model" \
    --cm rlj-bms --all -o "$out/rlj-bms.tsv"
stage 9 "Sweep" kws sweep "$hits" "$out/rlj-bms.tsv" --reference "$reference" --fa-per-hour 5
stage 10 "Report" kws report "$hits" --reference "$reference" -o "$out/report.html"
echo "== Results. The speech is synthetic, so they flatter." >&2
kws score "$hits" --reference "$reference"
