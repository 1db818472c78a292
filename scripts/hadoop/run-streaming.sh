#!/usr/bin/env bash
# Runs real Hadoop Streaming on the local runner, in the current directory.
#
# Usage: run-streaming.sh ARGUMENT...          one job, with Streaming's own arguments
#        run-streaming.sh --batch FILE...      a job for each FILE of NUL-separated arguments, in one JVM
#
# A batch prints "status N" for each job. Needs a JDK (25 or later) and Maven.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=../lib.sh
source "$(dirname -- "$0")/../lib.sh"
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$SCRIPTS_DIR/hadoop/lib.sh"

[[ ${1:-} != -h && ${1:-} != --help ]] || { show_help && exit; }
(($#)) || usage_error "expected Streaming's arguments"
require_programs java
jar_directory=$(get_cluster_jar_dir)
scratch=$(make_temp_dir "")
remove_temporary_files() { rm -rf "$scratch"; }
on_exit remove_temporary_files

if [[ $1 == --batch ]]; then
  main=(-XX:TieredStopAtLevel=1 "$HADOOP_SCRIPTS_DIR/RunStreaming.java" "${@:2}")
else
  main=(org.apache.hadoop.streaming.HadoopStreaming -D "hadoop.tmp.dir=$scratch"
    -D "mapreduce.jobtracker.staging.root.dir=$scratch/staging" "$@")
fi
# Java decodes arguments and file names by the locale.
LC_ALL=C.UTF-8 "${HADOOP_JAVA[@]}" "-Djava.io.tmpdir=$scratch" \
  -cp "$HADOOP_SCRIPTS_DIR:$jar_directory/*" "${main[@]}"
