#!/usr/bin/env bash
# Builds the fuzz targets in fuzz/, runs them, and prints the execution count of each.
#
# Usage: fuzz.sh [SECONDS] [TARGET...]
#
# Each target runs for SECONDS (default 60), as many at a time as MR_FUZZ_JOBS (default: one for each core). Without
# TARGET, all of them run. It needs a C++ compiler and `cargo install cargo-fuzz`.
#
# The corpus stays in fuzz/corpus/TARGET for the next run. The log and any failing input are in fuzz/artifacts/TARGET.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname -- "$0")/lib.sh"

seconds=60
case ${1-} in
  -h | --help) show_help && exit ;;
  '' | *[!0-9]*) ;;
  *) seconds=$((10#$1)) && shift ;;
esac
((seconds > 0)) || usage_error "SECONDS must be at least 1"
require_programs cargo-fuzz
cd "$PROJECT_DIR/fuzz"

targets=("$@")
if ((${#targets[@]} == 0)); then
  for source_file in fuzz_targets/*.rs; do targets+=("$(basename "$source_file" .rs)"); done
fi
for target in "${targets[@]}"; do
  [[ -f fuzz_targets/$target.rs ]] || usage_error "unknown target $target"
done

# The workspace's lock file selects the versions that the programs are built with.
cp ../Cargo.lock .
# AddressSanitizer needs a nightly compiler, and cannot see into the engine's buffers, which are memory mappings.
# Debug assertions check for overflow, and check the preconditions of the standard library's unsafe functions.
"${CARGO:-cargo}" fuzz build --sanitizer none --debug-assertions --codegen-units 16 --target-dir target

run_target() {
  local seconds=$1 target=$2 artifact_directory=artifacts/$2 binaries=(target/*/release/"$2")
  mkdir -p "corpus/$target" "$artifact_directory"
  if "${binaries[0]}" -max_total_time="$seconds" -max_len=4096 -timeout=60 -print_final_stats=1 \
    -artifact_prefix="$artifact_directory/" "corpus/$target" >"$artifact_directory/log" 2>&1; then
    echo "$target: $(sed -n 's/^stat::number_of_executed_units: *//p' "$artifact_directory/log") executions"
  else
    echo "$target: FAILED; see fuzz/$artifact_directory/log"
    return 1
  fi
}
export -f run_target

printf '%s\n' "${targets[@]}" |
  xargs -n 1 -P "${MR_FUZZ_JOBS:-$(getconf _NPROCESSORS_ONLN)}" bash -c 'run_target "$@"' _ "$seconds" ||
  die "a target failed"
