# shellcheck shell=bash
# shellcheck disable=SC2154 # start_writer sets `input_fd` and `writer_pid`
# Jobs on this machine, on a cluster with two name nodes. Each check starts and ends with the first one active.

check_failover() {
  check_name_service_settings
  check_slow_failover
}

# The name service is described in all the ways that Hadoop's own client understands.
check_name_service_settings() {
  mkdir -p site/more
  cat >site/core-site.xml <<'END'
<!DOCTYPE configuration [<!ENTITY ports SYSTEM "ports.xml">]>
<configuration>
  <property><name>fs.defaultFS</name><value> hdfs://${service}:8020 </value></property>
  <property><name>service</name><value>Odd</value><final>true</final></property>
  <property><name>hadoop.security.authentication</name><value>SIMPLE</value></property>
  &ports;
</configuration>
END
  echo '<property><name>standby.port</name><value>8021</value></property>' >site/ports.xml
  cat >site/hdfs-site.xml <<'END'
<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
  <property><name>service</name><value>too late</value></property>
  <xi:include href="more/name-nodes.xml"/>
</configuration>
END
  cat >site/more/name-nodes.xml <<'END'
<configuration>
  <property><name>dfs.ha.namenodes.Odd</name><value>standby, active
  </value></property>
  <property><name>dfs.namenode.rpc-address.Odd.standby</name><value>localhost:${standby.port}</value></property>
  <property><name>dfs.namenode.rpc-address.Odd.active</name><value> ${env.NAME_NODE_HOST} </value></property>
</configuration>
END
  local uri
  kv-text -q text - >expected.txt
  for uri in hdfs://Odd hdfs://Odd:8020 hdfs://; do
    HADOOP_CONF_DIR=site NAME_NODE_HOST=localhost kv-text -q "$uri/user/$(id -un)/text" - | cmp - expected.txt
  done
  kv-text -q "hdfs://test:8020/user/$(id -un)/text" - | cmp - expected.txt
  report_pass "failover: ports, spaces, variables, includes and entities in site files"
}

# One job is in mid-write when the name node dies, and another starts while neither name node is active.
check_slow_failover() {
  local second_job_pid
  start_writer mid-write
  test-cluster stop-namenode 1
  kv-text -q text expected/starting
  run_with_timeout kv-text -q "$HOME_URI/text" "$HOME_URI/out/starting" {input_fd}>&- &
  second_job_pid=$!
  cat sequence.second >&"$input_fd" &
  exec {input_fd}>&-
  # This is the length of the failover, and no wait for anything.
  sleep 12
  test-cluster activate-namenode 2
  wait "$writer_pid"
  wait "$second_job_pid"
  test-cluster start-namenode 1

  # The name node dies during a call, so the job cannot know whether that call took effect.
  start_writer lost-answer
  test-cluster freeze-namenode 2
  cat sequence.second >&"$input_fd" &
  exec {input_fd}>&-
  wait_until "a call to the frozen name node" has_pending_rpc 8021
  test-cluster stop-namenode 2
  test-cluster activate-namenode 1
  wait "$writer_pid"
  test-cluster start-namenode 2

  # The name node hangs, as one that has lost power seems to, and the other takes over.
  start_writer silent -Dipc.client.rpc-timeout.ms=5000
  test-cluster freeze-namenode 1
  test-cluster activate-namenode 2
  finish_writer
  test-cluster stop-namenode 1
  test-cluster start-namenode 1
  test-cluster stop-namenode 2
  test-cluster activate-namenode 1
  test-cluster start-namenode 2
  compare_outputs failover
}

# has_pending_rpc PORT: whether the writer has sent a request that the name node on that port has not read.
has_pending_rpc() {
  local client_port
  client_port=$(ss -Htnp state established "dport = :$1" | awk '/number-sort/ { sub(/.*:/, "", $3); print $3; exit }')
  [[ $client_port ]] && has_unread_bytes "$1 and dport = :$client_port"
}
