#!/usr/bin/env bash
# Runs each Java version on real Hadoop (the local runner) and its Rust binary on the same input,
# and compares the results.
#
# Usage: compare-with-hadoop.sh [-D KEY=VALUE]... [JOB [INPUT]]
#
#   JOB    a binary (index-step-one, index-step-two, invert-index, kv-text, anagram, number-sort;
#          flow-sum, dearest-item, reduce-join, log-split, common-friends)
#          or one driver (IndexStepOne, InvalidDriver, IndexStepTwo, InvalidDriver2, InvertIndex2,
#          KVTextDriver, Anagram, NumberSort; FlowSum, DearestItem, ReduceJoin, LogSplit,
#          CommonFriends); default: all drivers
#   INPUT  a local file or directory; default: the job's sample
#   -D     a setting for both sides, such as mapreduce.job.reduces=3; reduce-join reads
#          products=PATH and log-split reads match=TEXT (default: those of their samples)
#
# Lines must come in the same order. The values in a line may come in any, as Hadoop promises none.
# Which map task wrote a line does not matter either.
# The six Java versions keep their originals' faults, so malformed input is expected to show differences.
# The status is 1 if anything differs or fails. Times include start-up.
# Needs a JDK (25 or later) and Maven; the first run fetches Hadoop into target/hadoop.
set -euo pipefail

self=$0
while [[ -L $self ]]; do
  link=$(readlink -- "$self")
  [[ $link == /* ]] && self=$link || self=$(dirname -- "$self")/$link
done
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname -- "$self")/lib.sh"
# shellcheck source-path=SCRIPTDIR source=hadoop/lib.sh
source "$SCRIPTS_DIR/hadoop/lib.sh"

# Driver, binary, sample, what separates the values in a line, and an option. A -D option is for
# both sides, and any other for the binary. PROJECT stands for the project's directory.
DRIVERS=(
  'IndexStepOne   index-step-one index-step-one/sample      none'
  'InvalidDriver  index-step-one index-step-one/sample      none  --no-combiner'
  'IndexStepTwo   index-step-two index-step-two/sample      space'
  'InvalidDriver2 index-step-two index-step-two/sample-tabs space --style=arrow'
  'InvertIndex2   invert-index   invert-index/sample        comma'
  'KVTextDriver   kv-text        kv-text/sample             none'
  'Anagram        anagram        anagram/sample             comma'
  'NumberSort     number-sort    number-sort/sample         none'

  'FlowSum       flow-sum       course/samples/flow-sum       none -Dmapreduce.job.reduces=5'
  'DearestItem   dearest-item   course/samples/dearest-item   none'
  'ReduceJoin    reduce-join    course/samples/reduce-join/orders.tsv none
    -Dproducts=PROJECT/course/samples/reduce-join/products.csv'
  'LogSplit      log-split      course/samples/log-split      none -Dmatch=ERROR'
  'CommonFriends common-friends course/samples/common-friends none'
)
ROW_FORMAT='%-15s %-29s %9s %9s  %s\n'
MAX_DISPLAYED_LINES=20

# time_command NAME COMMAND...: leaves NAME.log and NAME.time in the current driver's directory.
time_command() {
  local TIMEFORMAT='%3R s' name=$1
  shift
  { time run_interruptible_command "$@" >"$dir/$name.log" 2>&1; } 2>"$dir/$name.time"
}

# canonicalize_part SEPARATOR FILE: the keys in their order, then a sorted line for each key and value.
canonicalize_part() {
  local -x LC_ALL=C
  local separator=,
  [[ $1 != none ]] || { cat "$2" && return; }
  [[ $1 != space ]] || separator=' '
  cut -f 1 "$2"
  awk -F '\t' -v separator="$separator" '{
    count = split(substr($0, length($1) + 2), values, separator)
    for (i = 1; i <= count; i++) print $1 "\t" values[i]
  }' <"$2" | sort
}

# canonicalize_output SEPARATOR DIRECTORY: each reducer's file under its name, then the sorted lines of the
# mappers' files, each after the name of its output.
canonicalize_output() {
  local -x LC_ALL=C
  local file
  for file in "$2"/*-r-[0-9]*; do
    [[ -f $file ]] || continue
    printf '%s\n' "${file##*/}"
    canonicalize_part "$1" "$file"
  done
  for file in "$2"/*-m-[0-9]*; do
    [[ -f $file ]] || continue
    file=${file##*/}
    sed "s/^/${file%%-*}: /" "$2/$file"
  done | sort
}

indent_lines() {
  awk -v max_lines="$MAX_DISPLAYED_LINES" '
    NR <= max_lines { print "    " substr($0, 1, 200) }
    END { if (NR > max_lines) print "    ... and " NR - max_lines " more lines" }'
}

# compare_driver DRIVER BINARY SAMPLE SEPARATOR [OPTION]: prints a row, and counts it.
compare_driver() {
  local driver=$1 job=$2 separator=$4 option=${5:-} binary side verdict failed_sides=
  local input_path=${input:-$PROJECT_DIR/$3} dir=$scratch/$driver shared_options=()
  if [[ $option == -D* ]]; then
    shared_options=("${option/PROJECT/"$PROJECT_DIR"}") option=
  fi
  shared_options+=(${settings[@]+"${settings[@]}"})
  binary=$(find_job_binary "$job")
  mkdir "$dir"

  time_command Hadoop "$SCRIPTS_DIR/hadoop/run-twin.sh" ${shared_options[@]+"${shared_options[@]}"} "$driver" "$input_path" "$dir/Hadoop" ||
    failed_sides=Hadoop
  time_command Rust "$binary" -q ${shared_options[@]+"${shared_options[@]}"} ${option:+"$option"} "$input_path" "$dir/Rust" ||
    failed_sides=${failed_sides:+$failed_sides and }Rust

  if [[ $failed_sides ]]; then
    verdict="FAILED: $failed_sides"
    for side in ${failed_sides/ and/}; do
      # Omit the stack frames and the progress.
      sed -e '/^[[:space:]]/d; / INFO /d' -e "s/^/$side: /" "$dir/$side.log"
    done >"$dir/details"
  elif diff -rq -x '.*' -x '_*' "$dir/Hadoop" "$dir/Rust" >/dev/null; then
    verdict='same bytes'
  else
    for side in Hadoop Rust; do
      canonicalize_output "$separator" "$dir/$side" >"$dir/$side.canonical"
    done
    verdict='same values'
    if ! diff -a "$dir/Hadoop.canonical" "$dir/Rust.canonical" >"$dir/diff"; then
      verdict=DIFFERENT
      LC_ALL=C sed -n 's/^< /only Hadoop: /p; s/^> /only Rust:   /p' "$dir/diff" >"$dir/details"
    fi
  fi

  # shellcheck disable=SC2059 # the format is a constant
  printf "$ROW_FORMAT" "$driver" "$job $option" "$(<"$dir/Hadoop.time")" "$(<"$dir/Rust.time")" "$verdict"
  if [[ $verdict == same* ]]; then
    pass_count=$((pass_count + 1))
  else
    failure_count=$((failure_count + 1))
    indent_lines <"$dir/details"
  fi
  rm -rf "$dir"
}

parse_settings "$@"
set -- ${operands[@]+"${operands[@]}"}
(($# <= 2)) || usage_error "expected at most JOB and INPUT"
requested_job=${1:-} input=
requested_job=${requested_job%/}
if (($# == 2)); then
  [[ -f $2 || -d $2 ]] || die "$2 is not a file or a directory"
  input=$(get_absolute_path "$2")
  # No input suits both of step two's drivers: one expects a tab before the count, one a space.
  if [[ $requested_job == index-step-two ]]; then
    grep -rqI $'\t' "$input" && requested_job=InvalidDriver2 || requested_job=IndexStepTwo
  fi
fi

selected_rows=()
for row in "${DRIVERS[@]}"; do
  read -r driver job _ <<<"$row"
  [[ $requested_job && $requested_job != "$driver" && $requested_job != "$job" ]] || selected_rows+=("$row")
done
((${#selected_rows[@]})) || usage_error "no job or driver is called $requested_job"

# Fetch and compile before the clock starts. A cluster's settings must not apply.
require_programs java
get_client_jar_dir >/dev/null
get_java_jobs_dir >/dev/null
unset HADOOP_CONF_DIR HADOOP_HOME

scratch=
remove_temporary_files() { rm -rf "$scratch"; }
on_exit remove_temporary_files
scratch=$(make_temp_dir)

pass_count=0 failure_count=0
# shellcheck disable=SC2059 # the format is a constant
printf "$ROW_FORMAT" Driver Binary Hadoop Rust Result
for row in "${selected_rows[@]}"; do
  read -r -a fields <<<"${row//$'\n'/ }"
  compare_driver "${fields[@]}"
done
echo "$pass_count passed, $failure_count failed"
((failure_count == 0))
