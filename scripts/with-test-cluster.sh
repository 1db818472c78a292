#!/usr/bin/env bash
# Starts a real HDFS and YARN, runs COMMAND, stops them and returns COMMAND's status.
#
# Usage: with-test-cluster.sh [OPTION]... [--] COMMAND [ARG]...
#
#   --datanodes N                       1 to 9 [default: 3]
#   --namenodes N                       2 makes them the name service "test", with failover [default: 1]
#   --nodemanagers N                    0 to 9; speculative tasks are on [default: 1]
#   --memory-checks                     YARN kills a container that exceeds its physical or virtual memory
#   --no-yarn, or TEST_CLUSTER_YARN=0   no node managers: starts sooner, and jobs use the local runner
#   --kerberos                          with Hadoop's MiniKdc; COMMAND gets a ticket from kinit
#   TEST_CLUSTER_KEEP=1                 keep the cluster's directory, for its logs
#
# COMMAND finds:
#   hadoop                 on PATH: fs, jar, job, classpath, version
#   test-cluster           on PATH: stops, freezes and restarts servers
#   HADOOP_CONF_DIR        the site files
#   HADOOP_STREAMING_JAR   for "hadoop jar"
#   TEST_CLUSTER_FS        hdfs://localhost:8020, or hdfs://test
#   TEST_CLUSTER_DIR       holds logs/, with the servers' and the tasks' logs
#
# YARN cannot be told to listen on loopback alone, so everything runs in a network namespace
# that has nothing else. COMMAND cannot download: run "cargo fetch" first.
# Needs Linux (unshare, setpriv, ip), a JDK (25 or later) and Maven, but not root.
set -euo pipefail

self=$(readlink -f -- "$0")
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname -- "$self")/lib.sh"
# shellcheck source-path=SCRIPTDIR source=hadoop/lib.sh
source "$SCRIPTS_DIR/hadoop/lib.sh"
# shellcheck source-path=SCRIPTDIR source=hadoop/site-files.sh
source "$SCRIPTS_DIR/hadoop/site-files.sh"

# Runs this script again in new namespaces, under the same process id.
enter_namespaces() {
  local namespace_options=(--net --uts)
  [[ $OSTYPE == linux* ]] || die "this needs Linux, for its network namespaces"
  require_programs unshare setpriv setsid hostname java
  [[ $authentication == simple ]] || require_programs kinit
  [[ -x $ip ]] || die "ip (from iproute2) is needed, but is not on PATH"
  # Maven needs the network. The client's jars are for run-twin.sh.
  get_cluster_jar_dir >/dev/null
  get_client_jar_dir >/dev/null

  if ! unshare "${namespace_options[@]}" true 2>/dev/null; then
    namespace_options+=(--user --map-current-user --keep-caps)
    unshare "${namespace_options[@]}" true || die "this needs root, or a system that allows user namespaces"
  fi
  TEST_CLUSTER_ENTERED=$$ exec unshare "${namespace_options[@]}" "$BASH" "$self" "$@"
}

start_cluster() {
  local jar_directory class_directory java_home
  jar_directory=$(get_cluster_jar_dir)
  class_directory=$(get_cluster_class_dir)
  java_home=$(java -XshowSettings:properties -version 2>&1 | sed -n 's/^ *java\.home = //p')

  dir=$(make_temp_dir)
  # Hadoop puts these paths, unquoted, into URIs, lists and launch scripts.
  [[ $dir != *[^[:alnum:]/._-]* ]] || die "Hadoop cannot work in $dir: set TMPDIR to a plainer path"
  mkdir "$dir"/{conf,logs,tmp}
  # HDFS will not start without a directory for its web pages, which its jar omits.
  mkdir -p "$dir"/conf/webapps/{hdfs,datanode,static}
  ln -s "$jar_directory" "$dir/jars"
  cp "$HADOOP_SCRIPTS_DIR/log4j.properties" "$dir/conf/"
  write_site_files "$dir" "$namenode_count" "$datanode_count" "$nodemanager_count" "$authentication" "$memory_checks"

  local streaming_jars=("$dir"/jars/hadoop-streaming-*.jar)
  TEST_CLUSTER_FS=$(get_file_system_uri "$namenode_count")
  export TEST_CLUSTER_DIR=$dir TEST_CLUSTER_FS TEST_CLUSTER_PORT=8019
  export HADOOP_CONF_DIR=$dir/conf HADOOP_STREAMING_JAR=${streaming_jars[0]} PATH=$HADOOP_SCRIPTS_DIR/bin:$PATH
  # Left over from a real cluster, these would change who and where COMMAND is.
  unset HADOOP_HOME HADOOP_USER_NAME HADOOP_PROXY_USER HADOOP_TOKEN_FILE_LOCATION

  # The JVM ends when its input closes, even if we are killed. Its process namespace then takes
  # HDFS's servers and YARN's containers with it; until then a shell is the init that reaps them.
  # setsid keeps Ctrl-C from stopping the servers before COMMAND has cleaned up.
  mkfifo "$dir/input" "$dir/output"
  JAVA_HOME=$java_home LC_ALL=C.UTF-8 setsid unshare --pid --fork --mount-proc --kill-child \
    "$BASH" -c '"$@"; exit' init \
    "${HADOOP_JAVA[@]}" -Xmx1g -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData \
    --add-opens java.base/java.lang=ALL-UNNAMED -Dmr.log.level=INFO "-Djava.io.tmpdir=$dir/tmp" \
    "-Dhadoop.log.dir=$dir/logs" "-Djava.security.krb5.conf=$dir/conf/krb5.conf" \
    -cp "$dir/conf:$class_directory:$dir/jars/*" \
    TestCluster "$dir" "$TEST_CLUSTER_PORT" "$namenode_count" "$datanode_count" "$nodemanager_count" \
    <"$dir/input" >"$dir/output" 2>"$dir/logs/cluster.log" &
  cluster_pid=$!
  exec {cluster_input}>"$dir/input"

  run_interruptible_command timeout 600 grep -qx ready <"$dir/output" || {
    tail -n 40 "$dir/logs/cluster.log" >&2
    die "the cluster did not start"
  }
  if [[ $authentication == kerberos ]]; then
    export KRB5_CONFIG=$dir/conf/krb5.conf KRB5CCNAME=FILE:$dir/tickets
    kinit -k -t "$dir/user.keytab" "$(id -un)"
  fi
}

stop_cluster() {
  if [[ -n $cluster_input ]]; then
    exec {cluster_input}>&-
    wait "$cluster_pid" || true
  fi
  if [[ -n $dir && ${TEST_CLUSTER_KEEP:-0} != 0 ]]; then
    log_message "the logs are in $dir/logs"
  else
    rm -rf "$dir"
  fi
}

# COMMAND gets neither the cluster's input, nor the ignored Ctrl-C of a background command,
# nor the capabilities of our user namespace.
exec_command() {
  exec {cluster_input}>&-
  exec env --default-signal=INT,QUIT setpriv --inh-caps=-all --ambient-caps=-all -- "$@"
}

arguments=("$@")
namenode_count=1 datanode_count=3 nodemanager_count=1 authentication=simple memory_checks=false
[[ ${TEST_CLUSTER_YARN:-1} != 0 ]] || nodemanager_count=0
while [[ ${1:-} == -* ]]; do
  case $1 in
    -h | --help) show_help && exit ;;
    --namenodes) namenode_count=${2:-} && shift ;;
    --datanodes) datanode_count=${2:-} && shift ;;
    --nodemanagers) nodemanager_count=${2:-} && shift ;;
    --yarn) [[ $nodemanager_count != 0 ]] || nodemanager_count=1 ;;
    --no-yarn) nodemanager_count=0 ;;
    --memory-checks) memory_checks=true ;;
    --kerberos) authentication=kerberos ;;
    --) shift && break ;;
    *) usage_error "unknown option $1" ;;
  esac
  shift || true
done
[[ $namenode_count == [12] ]] || usage_error "--namenodes takes 1 or 2"
[[ $datanode_count == [1-9] ]] || usage_error "--datanodes takes 1 to 9"
[[ $nodemanager_count == [0-9] ]] || usage_error "--nodemanagers takes 0 to 9"
(($#)) || usage_error "expected a command"

ip=$(PATH=$PATH:/usr/sbin:/sbin type -P ip || true)
[[ ${TEST_CLUSTER_ENTERED:-} == "$$" ]] || enter_namespaces "${arguments[@]}"
unset TEST_CLUSTER_ENTERED
"$ip" link set lo up
# Hadoop's servers look up the host's name, and there is no DNS in here.
hostname localhost

dir='' cluster_input=''
on_exit stop_cluster
start_cluster
run_interruptible_command exec_command "$@"
