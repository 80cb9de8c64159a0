#!/usr/bin/env bash
# Trains and tests on LibriSpeech, read English.
# Usage: run.sh LIBRISPEECH_FOLDER | run.sh TRAIN_FOLDER [TEST_FOLDER]
# Get train-clean-100 and test-clean from https://www.openslr.org/12 and unpack them together.
# The first train-* part that is there is used. A lone part is split by speaker.

# shellcheck source=recipes/stages.sh
source "$(dirname "$0")/../stages.sh"
expect 1 2
train=${arguments[0]} test=${arguments[1]-}
if [[ -z $test && -d $train/test-clean ]]; then
    parts=("$train"/train-*)
    test=$train/test-clean train=${parts[0]}
elif [[ -z $test ]]; then
    stage 0 "Set speakers aside" split_speakers "$train"
    train=$out/train test=$out/test
fi
train_and_test "$train" "$test" en 0.322
