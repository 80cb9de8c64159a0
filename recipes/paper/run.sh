#!/usr/bin/env bash
# Repeats the paper's experiments on Korean and on English.
# Usage: run.sh KOREAN_TRAIN KOREAN_TEST ENGLISH_TRAIN ENGLISH_TEST
# The pansori and librispeech recipes say where to get the corpora. Tables and plots go to
# korean/paper and english/paper in the output folder.

# shellcheck source=recipes/stages.sh
source "$(dirname "$0")/../stages.sh"
expect 4 4
stage 1 "Korean" "$recipes/pansori/run.sh" "${arguments[@]:0:2}" --out "$out/korean"
stage 2 "English" "$recipes/librispeech/run.sh" "${arguments[@]:2:2}" --out "$out/english"
