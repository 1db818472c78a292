#!/usr/bin/env bash
# Builds an inverted index: index-step-one, then index-step-two on its result.
#
# Usage: run-pipeline.sh [OPTIONS] INPUT... OUTPUT
#
# The binaries parse the options, and each takes those that concern it; --help lists them.
set -euo pipefail

self=$0
while [[ -L $self ]]; do
  link=$(readlink -- "$self")
  [[ $link == /* ]] && self=$link || self=$(dirname -- "$self")/$link
done
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname -- "$self")/lib.sh"

step_one_binary=$(find_job_binary index-step-one)
step_two_binary=$(find_job_binary index-step-two)
summary="Builds an inverted index: index-step-one, then index-step-two on its result.
The binaries come from MR_BIN_DIR, else cargo in a checkout, else a release archive, else PATH."

exec "$step_two_binary" --pipeline "${0##*/}" "$summary" "$step_one_binary" "$@"
