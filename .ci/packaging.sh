# shellcheck shell=bash
# What the checks of installed binaries share. Leaves the caller in $scratch, outside the checkout.

# shellcheck source-path=SCRIPTDIR source=../scripts/lib.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../scripts/lib.sh"

JOBS=(index-step-one index-step-two invert-index kv-text anagram number-sort)

CARGO_TARGET_DIR=$(get_target_dir)
export CARGO_TARGET_DIR
scratch=$(make_temp_dir "")
remove_temporary_files() { rm -rf "$scratch"; }
on_exit remove_temporary_files
cd "$scratch" || exit
# The launcher must not touch the user's own emulated HDFS.
export MR_DFS_ROOT=$scratch/dfs MR_HADOOP_DIR=$scratch/mr-hadoop-data
unset MR_DFS_MODE HADOOP_HOME HADOOP_CONF_DIR HADOOP_USER_NAME

# assert_output_contains TEXT COMMAND...: the command succeeds, and prints TEXT among other things.
assert_output_contains() {
  local output
  output=$("${@:2}") || die "failed: ${*:2}"
  [[ $output == *"$1"* ]] || die "no \"$1\" from ${*:2}, but: $output"
}

# test_jobs DIRECTORY: each binary in DIRECTORY gives a known line for its sample.
test_jobs() {
  local lines=(
    $'allen--b.txt\t2' $'jerry\tc.txt--2 a.txt--2  ' $'rust\ta.txt->1,b.txt->1'
    $'xihuan\t2' $'act\tact,cat' $'4\t12'
  )
  local index
  for index in "${!JOBS[@]}"; do
    assert_output_contains "${lines[index]}" "$1/${JOBS[index]}" --quiet "$PROJECT_DIR/${JOBS[index]}/sample" -
  done
}

# test_stream_job DIRECTORY: stream-job in DIRECTORY pipes a sample through two of the system's programs.
test_stream_job() {
  assert_output_contains "2 xihuan" "$1/stream-job" -input "$PROJECT_DIR/kv-text/sample" -output - -mapper "grep -o ^xihuan" -reducer "uniq -c"
}

# test_course_programs DIRECTORY: DIRECTORY has every program of the course, and a single job and a chain give a known line.
test_course_programs() {
  local sample_directory=$PROJECT_DIR/course/samples sample
  for sample in "$sample_directory"/*; do
    assert_output_contains "${sample##*/}" "$1/${sample##*/}" --version
  done
  assert_output_contains $'1001\tkettle\t32.9' "$1/dearest-item" --quiet "$sample_directory/dearest-item" -
  assert_output_contains $'A-B\tC,D' "$1/common-friends" --quiet "$sample_directory/common-friends" -
}

# test_launcher DIRECTORY: mr-hadoop in DIRECTORY runs an unedited script, and finds stream-job beside itself.
test_launcher() {
  assert_output_contains $'be\t2\nnot\t1\nor\t1\nto\t2' "$1/mr-hadoop" --quiet exec "$PROJECT_DIR/mr-hadoop/sample/run.sh"
}

# test_all_programs DIRECTORY: DIRECTORY has every program.
test_all_programs() {
  test_jobs "$1"
  test_stream_job "$1"
  test_course_programs "$1"
  test_launcher "$1"
}
