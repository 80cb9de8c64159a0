#!/usr/bin/env bash
# Trains and tests on CMU's AN4: letters, numbers and commands. About a minute.
# Usage: run.sh AN4_FOLDER
# The folder holds etc/ and wav/, with SPHERE or WAV audio: https://github.com/cmusphinx/an4

# shellcheck source=recipes/stages.sh
source "$(dirname "$0")/../stages.sh"
expect 1 1
etc=${arguments[0]}/etc
# The test set is six minutes long, so one false alarm is already a high rate.
train_and_test "$etc/an4_train.fileids" "$etc/an4_test.fileids" en 5 --lexicon "$etc/an4.dic"
