#!/usr/bin/env bash
# Runs a job on a Hadoop cluster, through Hadoop Streaming. It writes the lines of a local run.
#
# Usage: run-on-cluster.sh JOB [OPTIONS] INPUT... OUTPUT
#
# JOB is one of this project's jobs, or the path of any binary built on mr-core. INPUT and OUTPUT
# are on HDFS; as with "hadoop jar", a bare path is too. The job's own --help lists the OPTIONS.
#
#   --memory SIZE, --threads N   for each task [default: 384M and 1]
#   --node-binary FILE           ship this build of the job, if the nodes cannot run JOB itself
#   -D KEY=VALUE                 mapreduce.* and yarn.* keys reach Hadoop too, as for a queue
#   -v                           show all that Hadoop says
#   --trace, --report, --check and --temp-dir are refused.
#
# It needs hadoop on PATH, and finds the rest by HADOOP_CONF_DIR and HADOOP_STREAMING_JAR, or else
# in Hadoop's own directory. The status is 0 only once OUTPUT is complete. Ctrl-C kills the job.
set -euo pipefail

self=$0
while [[ -L $self ]]; do
  link=$(readlink -- "$self")
  [[ $link == /* ]] && self=$link || self=$(dirname -- "$self")/$link
done
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname -- "$self")/lib.sh"

case ${1:-} in
  -h | --help) show_help && exit ;;
  '' | -*) usage_error "expected the JOB first" ;;
  */*)
    [[ -f $1 && -x $1 ]] || die "$1 is not a program"
    binary=$(get_absolute_path "$1")
    ;;
  *) binary=$(find_job_binary "$1") ;;
esac
shift

require_programs hadoop
hadoop_home=${HADOOP_HOME:-$(dirname -- "$(type -P hadoop)")/..}
if [[ -z ${HADOOP_CONF_DIR:-} ]]; then
  for directory in "$hadoop_home/etc/hadoop" /etc/hadoop/conf; do
    [[ ! -f $directory/core-site.xml ]] || { export HADOOP_CONF_DIR=$directory && break; }
  done
fi
# The job starts hadoop in another directory.
[[ -z ${HADOOP_CONF_DIR:-} ]] || HADOOP_CONF_DIR=$(get_absolute_path "$HADOOP_CONF_DIR")
PATH=$(dirname -- "$(get_absolute_path "$(type -P hadoop)")"):$PATH

jar=${HADOOP_STREAMING_JAR:-}
if [[ -z $jar ]]; then
  for jar in "$hadoop_home"/share/hadoop/tools/lib/hadoop-streaming-*.jar /usr/lib/hadoop{-mapreduce,}/hadoop-streaming.jar; do
    [[ ! -f $jar ]] || break
  done
fi
[[ -f $jar ]] || die "cannot find Hadoop Streaming: set HADOOP_STREAMING_JAR to its jar"

# The binary does the rest, so that listing, labels and the commit are the code of a local run.
exec "$binary" "--submit=$jar" "$@"
