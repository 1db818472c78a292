#!/usr/bin/env bash
# Builds the tests for another system, and runs them on this x86-64 Linux.
#
# Usage: test-on.sh windows|arm64 [ARGUMENT...]
#
#   windows   x86_64-pc-windows-gnu under Wine; needs the packages wine, wine64 and gcc-mingw-w64-x86-64
#   arm64     aarch64-unknown-linux-gnu under QEMU; needs qemu-user and Linux 6.7 or later
#
# It runs the libraries' unit tests, and the modules of tests/suite that depend most on the system. Arguments go to
# `cargo test` in place of that choice, as in `test-on.sh windows --test suite trace::`.
# Needs micromamba, which installs the compilers and Python for Windows in target/cross.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname -- "$0")/lib.sh"
# shellcheck source-path=SCRIPTDIR source=cross.sh
source "$SCRIPTS_DIR/cross.sh"
# shellcheck source-path=SCRIPTDIR source=emulators.sh
source "$SCRIPTS_DIR/emulators.sh"

# Each process takes many times as long to start as it would on its own system, which rules out the whole suite.
modules=(systems stream_job_python changing_input faults library listing samples typed_errors)
system=${1:-}
case $system in
  -h | --help) show_help && exit ;;
  windows) target=x86_64-pc-windows-gnu modules+=(chains input launcher output result_files) ;;
  arm64) target=aarch64-unknown-linux-gnu modules+=(compression process properties words) ;;
  *) usage_error "expected windows or arm64" ;;
esac
shift

# The binaries are those that make-release.sh packs. Optimizing the suite itself would take longer than it saves.
build_options=(--workspace --release --features mr-tests/emulated --config profile.release.package.mr-tests.opt-level=0)
export MR_BIN_DIR=$CROSS_DIR/$target/release
run_cross_cargo "$target" build "${build_options[@]}" --bins

if [[ $system == arm64 ]]; then
  run_tests() {
    # shellcheck disable=SC2016 # the inner shell expands these
    run_with_qemu bash -ec 'source "$0/lib.sh"; source "$0/cross.sh"; run_cross_cargo "$@"' "$SCRIPTS_DIR" \
      "$target" test "${build_options[@]}" "$@"
  }
else
  scratch=$(make_temp_dir "")
  remove_temporary_files() {
    stop_wine "$scratch"
    rm -rf "$scratch"
  }
  on_exit remove_temporary_files
  start_wine "$scratch"
  export MR_TEST_WRAPPERS=$scratch/wrappers
  wrap_for_wine "$MR_BIN_DIR" "$SCRIPTS_DIR" "$MR_TEST_WRAPPERS"
  # The tests' directories are on drive Z:, where Linux's Bash finds them too.
  mkdir "$scratch/temp"
  export WINETMP=Z:${scratch//\//\\}\\temp CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=wine
  MR_BIN_DIR=Z:${MR_BIN_DIR//\//\\}
  run_tests() { run_cross_cargo "$target" test "${build_options[@]}" "$@"; }
fi

if (($#)); then
  run_tests "$@"
else
  run_tests --lib
  run_tests --test suite -- "${modules[@]/%/::}"
fi
