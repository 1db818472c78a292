#!/usr/bin/env bash
# Runs the Java version of one job on Hadoop's local runner. Its counters go to standard error.
#
# Usage: run-twin.sh [-D KEY=VALUE]... CLASS INPUT OUTPUT
#
#   CLASS          IndexStepOne, InvalidDriver, IndexStepTwo, InvalidDriver2,
#                  InvertIndex2, KVTextDriver, Anagram or NumberSort; or from the course, FlowSum,
#                  DearestItem, ReduceJoin (-D products=PATH), LogSplit (-D match=TEXT) or CommonFriends
#   INPUT, OUTPUT  local paths, or hdfs:// ones (HADOOP_CONF_DIR is read)
#   -D KEY=VALUE   a Hadoop setting; mapreduce.framework.name=yarn submits to the cluster
#
# IndexStepTwo deletes whatever is at OUTPUT, as its original does.
# The status is 0 if the job succeeded and 1 if not, whatever the driver's own would be.
# Needs a JDK (25 or later) and Maven. HADOOP_CLIENT_OPTS holds options for java;
# MR_HADOOP_LOG=INFO shows Hadoop's whole log.
set -euo pipefail

self=$0
while [[ -L $self ]]; do
  link=$(readlink -- "$self")
  [[ $link == /* ]] && self=$link || self=$(dirname -- "$self")/$link
done
# shellcheck source-path=SCRIPTDIR source=../lib.sh
source "$(dirname -- "$self")/../lib.sh"
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$SCRIPTS_DIR/hadoop/lib.sh"

parse_settings "$@"
((${#operands[@]} == 3)) || usage_error "expected CLASS, INPUT and OUTPUT"
java_source=("$PROJECT_DIR"/*/java/"${operands[0]}".java)
[[ -f ${java_source[0]} ]] || usage_error "no twin is called ${operands[0]}"

require_programs java
jar_directory=$(get_client_jar_dir)
java_jobs_dir=$(get_java_jobs_dir)

scratch=
remove_temporary_files() { rm -rf "$scratch"; }
on_exit remove_temporary_files
scratch=$(make_temp_dir)

# Java decodes file names by the locale.
[[ $(locale charmap 2>/dev/null) == UTF-8 ]] || export LC_ALL=C.UTF-8
# shellcheck disable=SC2086 # a list of options
run_interruptible_command "${HADOOP_JAVA[@]}" ${HADOOP_CLIENT_OPTS:-} \
  -cp "$scratch:$HADOOP_SCRIPTS_DIR:${HADOOP_CONF_DIR:+$HADOOP_CONF_DIR:}$java_jobs_dir/twins.jar:$jar_directory/*" \
  RunTwin "$scratch" "${operands[@]}" ${settings[@]+"${settings[@]#-D}"}
