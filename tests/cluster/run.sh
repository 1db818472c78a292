#!/usr/bin/env bash
# Runs the named checks under with-test-cluster.sh: NAME is the function check_NAME of a file beside this one.
# They work in a directory whose inputs are also in the home directory on HDFS, under the same names.
set -euo pipefail
script_directory=$(dirname -- "$(realpath -- "$0")")
# shellcheck source-path=SCRIPTDIR source=../../scripts/lib.sh
source "$script_directory/../../scripts/lib.sh"
# shellcheck source-path=SCRIPTDIR source=hdfs.sh
source "$script_directory/hdfs.sh"
# shellcheck source-path=SCRIPTDIR source=yarn.sh
source "$script_directory/yarn.sh"
# shellcheck source-path=SCRIPTDIR source=datanodes.sh
source "$script_directory/datanodes.sh"
# shellcheck source-path=SCRIPTDIR source=failover.sh
source "$script_directory/failover.sh"
# shellcheck source-path=SCRIPTDIR source=tasks.sh
source "$script_directory/tasks.sh"
# shellcheck source-path=SCRIPTDIR source=kerberos.sh
source "$script_directory/kerberos.sh"
# shellcheck source-path=SCRIPTDIR source=codecs.sh
source "$script_directory/codecs.sh"

PATH=$MR_BIN_DIR:$SCRIPTS_DIR:$PATH
HOME_URI=$TEST_CLUSTER_FS/user/$(id -un)

generate_inputs() {
  mkdir -p text/sub numbers
  awk 'BEGIN {
    srand(1)
    for (line = 0; line < 6000; line++) {
      for (word = 0; word < 4; word++) {
        for (left = 1 + int(rand() * 4); left; left--) printf "%c", 97 + int(rand() * 6)
        printf word < 3 ? " " : "\n"
      }
      print int(rand() * 4000) - 2000 >("numbers/" line % 3)
    }
  }' >text/long.txt
  printf '9223372036854775807\r\n-9223372036854775808' | gzip >numbers/ends.gz
  printf 'abc cba 中文\r\nbca\rcab' >"text/sub/odd, 'name' \$(x) %20--é.txt"
  printf 'cab\tbac\n' >text/sub/$'tab\there'
  head -n 500 text/long.txt | gzip >text/packed.gz
  { printf '\xff\xfe' && head -n 3000 text/long.txt | iconv -t utf-16le; } >text/wide.txt
  : >text/empty
  index-step-one -q --reducers 2 text counts
  printf '1\n2\nthree\n' >bad
  # The first line is shorter than the others, so that no block ends with a line.
  seq 999999 1800000 >sequence
  head -n 500000 sequence >sequence.first
  tail -n +500001 sequence >sequence.second
  # Small blocks, so that reads cross them.
  LC_ALL=C.UTF-8 hadoop fs -D dfs.blocksize=16384 -put text numbers counts bad .
}

get_job_input() {
  case $1 in
    index-step-two) echo counts ;;
    number-sort) echo numbers ;;
    *) echo text ;;
  esac
}

report_pass() {
  printf 'ok after %d s: %s\n' "$SECONDS" "$*"
}

# assert_fails TEXT COMMAND...: the command must exit with 1, and print TEXT.
assert_fails() {
  local status=0 message
  message=$("${@:2}" 2>&1) || status=$?
  [[ $status == 1 && $message == *"$1"* ]] || die "expected status 1 and \"$1\" from ${*:2}, but got $status: $message"
}

# A job that hangs must fail the check. This is less than the five minutes after which a job's own timeout expires.
run_with_timeout() {
  local status=0
  timeout "${JOB_SECONDS:-240}" "$@" || status=$?
  ((status != 124)) || log_message "$* hung"
  return "$status"
}

# wait_until WHAT COMMAND...: waits until the command succeeds.
wait_until() {
  local deadline=$((SECONDS + 240))
  until "${@:2}"; do
    ((SECONDS < deadline)) || die "timed out waiting for $1"
    sleep 0.1
  done
}

# Fetches the outputs with Hadoop's own client. Each one in expected/ must be there, and nothing else.
compare_outputs() {
  local name
  hadoop fs -get out fetched
  diff <(ls -A expected) <(ls -A fetched)
  for name in expected/*; do
    name=${name##*/}
    if [[ $name == lines-* ]]; then
      # The boundaries between the parts may differ.
      [[ -f fetched/$name/_SUCCESS ]]
      cmp <(gzip -cdf "expected/$name"/part-*) <(gzip -cdf "fetched/$name"/part-*)
    else
      diff -rq "expected/$name" "fetched/$name"
    fi
    report_pass "$1: $name"
  done
  hadoop fs -rm -r out >/dev/null
  rm -r expected fetched
}

mkdir "$TEST_CLUSTER_DIR/work"
cd "$TEST_CLUSTER_DIR/work"
generate_inputs
for name; do
  declare -F "check_$name" >/dev/null || usage_error "there is no check_$name"
  "check_$name"
done
