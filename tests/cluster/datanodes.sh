# shellcheck shell=bash
# Jobs on this machine that lose data nodes. Every block is on all three, in an order that the name node picks,
# so each fault is tried on each node.

# Parts of several blocks, which are written while the input still arrives.
MULTI_BLOCK_OPTIONS=(-q --reducers 0 --threads 1 --memory 64M -D dfs.blocksize=1m)
# A frozen node times out sooner than by default.
SHORT_TIMEOUT_OPTIONS=(-D dfs.client.socket-timeout=8000)

check_datanodes() {
  check_dead_node
  check_node_restarts_during_read
  check_node_failure_during_write
  check_node_failure_before_last_acknowledgement
  check_unresponsive_node
  check_erasure_coding
  check_failure_of_all_nodes
}

# run_while_pipe_blocks PIPE COMMAND...: waits for a job to open the pipe, and keeps it waiting there while the command runs.
run_while_pipe_blocks() {
  # shellcheck disable=SC2016 # the inner shell expands them
  run_with_timeout bash -c '"$@" 9>"$0"' "$@"
}

check_dead_node() {
  local node
  for node in 1 2 3; do
    # The reader has listed its input, and waits at the pipe, when the node dies.
    mkfifo "gate-$node"
    kv-text -q text "expected/read-$node"
    run_with_timeout kv-text -q --threads 1 "gate-$node" "$HOME_URI/text" "$HOME_URI/out/read-$node" &
    run_while_pipe_blocks "gate-$node" test-cluster stop-datanode "$node"
    wait $!

    run_local_and_hdfs "parts-$node" kv-text -q --reducers 5 text
    run_local_and_hdfs "unsynced-$node" kv-text -q --reducers 5 --no-sync text
    run_local_and_hdfs "blocks-$node" number-sort "${MULTI_BLOCK_OPTIONS[@]}" sequence
    test-cluster start-datanode "$node"
  done
  # The name node restores the third copy only if the file still asks for it.
  [[ $(hadoop fs -stat %r 'out/*/part-*' | sort -u) == 3 ]] || die "a part has fewer than three copies"
  compare_outputs "a dead data node"
}

# The only replica refuses connections until its data node has restarted.
check_node_restarts_during_read() {
  local reader_pid
  hadoop fs -D dfs.replication=1 -put text/long.txt text/packed.gz /tmp
  kv-text -q text/long.txt text/packed.gz - >expected.txt
  mkfifo restart-gate
  run_with_timeout kv-text -q --threads 1 -D dfs.client.max.block.acquire.failures=8 \
    restart-gate "$TEST_CLUSTER_FS"/tmp/{long.txt,packed.gz} - >actual.txt &
  reader_pid=$!
  run_while_pipe_blocks restart-gate test-cluster stop-datanode
  test-cluster start-datanode
  wait "$reader_pid"
  cmp expected.txt actual.txt
  report_pass "a read waits for the data node of the only replica to restart"
}

check_node_failure_during_write() {
  local node
  for node in 1 2 3; do
    start_writer "blocks-$node"
    test-cluster stop-datanode "$node"
    finish_writer
    test-cluster start-datanode "$node"
  done
  compare_outputs "a data node dies in mid-write"
}

check_node_failure_before_last_acknowledgement() {
  local node
  for node in 1 2 3; do
    start_writer "one-block-$node" -D dfs.blocksize=128m
    head -n -100 sequence.second >&"$input_fd"
    wait_until "the job to write what it has" has_no_unread_bytes "990$node"
    test-cluster freeze-datanode "$node"
    tail -n 100 sequence.second >&"$input_fd"
    exec {input_fd}>&-
    wait_until "the last packets" has_unread_bytes "990$node"
    test-cluster stop-datanode "$node"
    wait "$writer_pid"
    test-cluster start-datanode "$node"
  done
  compare_outputs "a data node dies before the last acknowledgement"
}

# As when its machine loses power: nothing refuses a connection, and nothing answers.
check_unresponsive_node() {
  start_writer mid-write "${SHORT_TIMEOUT_OPTIONS[@]}"
  test-cluster freeze-datanode 2
  finish_writer
  kv-text -q --reducers 3 text expected/read-and-write
  run_with_timeout kv-text -q --reducers 3 "${SHORT_TIMEOUT_OPTIONS[@]}" "$HOME_URI/text" "$HOME_URI/out/read-and-write"
  test-cluster start-datanode 2
  compare_outputs "a frozen data node"
}

check_erasure_coding() {
  local ec_admin_command=(hadoop org.apache.hadoop.hdfs.tools.ECAdmin)
  # No built-in Reed-Solomon policy fits on three nodes.
  cat >policy.xml <<'END'
<configuration>
  <layoutversion>1</layoutversion>
  <schemas><schema id="small"><codec>rs</codec><k>2</k><m>1</m><options> </options></schema></schemas>
  <policies><policy><schema>small</schema><cellsize>65536</cellsize></policy></policies>
</configuration>
END
  hadoop fs -mkdir -p out/existing out/xor
  {
    "${ec_admin_command[@]}" -addPolicies -policyFile "$PWD/policy.xml"
    "${ec_admin_command[@]}" -enablePolicy -policy RS-2-1-64k
    "${ec_admin_command[@]}" -setPolicy -path out/existing -policy RS-2-1-64k
    "${ec_admin_command[@]}" -setPolicy -path out/xor -policy XOR-2-1-1024k
  } &>policies.log || die "$(<policies.log)"
  run_local_and_hdfs existing number-sort "${MULTI_BLOCK_OPTIONS[@]}" sequence
  [[ $("${ec_admin_command[@]}" -getPolicy -path out/existing/part-m-00000) == RS-2-1-64k ]] || die "the policy was lost"
  run_local_and_hdfs xor/blocks number-sort "${MULTI_BLOCK_OPTIONS[@]}" sequence

  "${ec_admin_command[@]}" -setPolicy -path out -policy RS-2-1-64k >/dev/null
  run_local_and_hdfs small kv-text -q --reducers 3 text
  # From here on, reading needs the parity blocks.
  test-cluster stop-datanode 1
  run_local_and_hdfs dead-node number-sort "${MULTI_BLOCK_OPTIONS[@]}" sequence
  cmp <(number-sort -q "$HOME_URI/out/existing" -) <(number-sort -q expected/existing -)
  MR_HADOOP_LOG=ERROR compare_outputs "erasure coding"
  test-cluster start-datanode 1
}

check_failure_of_all_nodes() {
  local reader_pid
  mkfifo reader-gate
  assert_fails 'cannot read' run_with_timeout kv-text --threads 1 reader-gate "$HOME_URI/text" "$HOME_URI/lost/reading" &
  reader_pid=$!
  run_while_pipe_blocks reader-gate test-cluster stop-datanode
  wait "$reader_pid"
  assert_fails 'cannot write' run_with_timeout kv-text text "$HOME_URI/lost/writing"
  assert_fails 'does not exist' kv-text "$HOME_URI/lost" -
  test-cluster start-datanode
  report_pass "a job that loses all data nodes fails, and leaves nothing"
}

# run_local_and_hdfs NAME JOB ARGUMENT...: the input is local both times.
run_local_and_hdfs() {
  "${@:2}" "expected/$1"
  run_with_timeout "${@:2}" "$HOME_URI/out/$1"
}

# start_writer NAME OPTION...: starts the process `writer_pid`, feeds it the first half of its input through the
# descriptor `input_fd`, and returns once it is in the middle of a block.
start_writer() {
  number-sort "${MULTI_BLOCK_OPTIONS[@]}" - "expected/$1" <sequence
  rm -f feed && mkfifo feed && touch started
  run_with_timeout number-sort "${MULTI_BLOCK_OPTIONS[@]}" "${@:2}" - "$HOME_URI/out/$1" <feed &
  writer_pid=$!
  exec {input_fd}>feed
  cat sequence.first >&"$input_fd"
  wait_until "the job to start writing" is_writing_block
}

finish_writer() {
  cat sequence.second >&"$input_fd"
  exec {input_fd}>&-
  wait "$writer_pid"
}

is_writing_block() {
  [[ $(find "$TEST_CLUSTER_DIR"/data/datanode* -path '*/rbw/blk_*' -size +0 -newer started 2>/dev/null) ]]
}

# has_unread_bytes PORT: whether anything waits in a connection to the server on that port.
has_unread_bytes() {
  ss -Htn state established "sport = :$1" | awk '$1 > 0 { found = 1 } END { exit !found }'
}

has_no_unread_bytes() {
  ! has_unread_bytes "$1"
}
