#!/usr/bin/env bash
# Trains and tests on Pansori TEDxKR, Korean stage talks.
# Usage: run.sh PANSORI_FOLDER | run.sh TRAIN_FOLDER TEST_FOLDER
# Get it from https://www.openslr.org/58. Its licence, CC BY-NC-ND 4.0, does not let you pass on
# the model. The download has no test set, so every fifth speaker is set aside.

# shellcheck source=recipes/stages.sh
source "$(dirname "$0")/../stages.sh"
expect 1 2
train=${arguments[0]} test=${arguments[1]-}
if [[ -z $test ]]; then
    stage 0 "Set speakers aside" split_speakers "$train"
    train=$out/train test=$out/test
fi
train_and_test "$train" "$test" ko 1
