# shellcheck shell=bash
# Jobs on YARN whose tasks are killed or run twice.
# The nodes have no site files, so with two name nodes a task finds HDFS only through the submitter's settings.

# write_node_binary NAME JOB: makes a script to ship in place of JOB. It runs standard input first, which can use
# `job` for the real binary, `attempt` (such as m_000000_0) and `marks`, a directory that this shell sees too.
write_node_binary() {
  mkdir "$1.marks"
  {
    printf '#!/usr/bin/env bash\njob=%q marks=%q\n' "$MR_BIN_DIR/$2" "$PWD/$1.marks"
    # shellcheck disable=SC2016 # for the script to expand
    printf '%s\n' 'attempt=${mapreduce_task_attempt_id#attempt_*_*_}' 'touch "$marks/$attempt"' "$(cat)" 'exec "$job" "$@"'
  } >"$1"
  chmod +x "$1"
}

# Each of the first attempts leaves finished files, which must not count. The reducer's have a wrong result.
check_tasks() {
  write_node_binary retried index-step-one <<'END'
case $attempt in
  m_000000_0) "$job" "$@"; kill -KILL $$ ;;
  r_000000_0) head -n 20 | "$job" "$@"; kill -KILL $PPID $$ ;;
  # Only a speculative attempt ends this one. Hadoop starts none for a reducer that has taken all its input.
  m_000001_0) "$job" "$@"; exec sleep 600 ;;
esac
END
  run_local_and_yarn retried index-step-one --reducers 2 -D mapred.max.split.size=100000 -- --node-binary retried \
    -D mapreduce.job.speculative.retry-after-speculate=1000
  # A speculative attempt may use up a number without starting.
  ls retried.marks/{m_000000,m_000001,r_000000}_[1-9] >/dev/null
  compare_outputs "tasks that fail or run twice"
}

# One of the two node managers is lost, with a running map task and the output of a finished one.
# It does not come back, so this is a cluster's last check.
check_nodemanager() {
  local job
  write_node_binary lost-node index-step-one <<'END'
if compgen -G "$LOG_DIRS/../container_*_000001" >/dev/null; then
  # This node has the application master. While its tasks wait, the others must go to the other node.
  until [[ -e $marks/lost ]]; do sleep 0.1; done
elif ! mkdir "$marks/finished" 2>/dev/null; then
  # A node holds two tasks, so the first has finished when the third starts.
  mkdir "$marks/running" 2>/dev/null || echo "${NM_PORT: -1}" >"$marks/node"
  exec sleep 600
else
  touch "$marks/finished/${attempt%_*}"
fi
END
  run_local_and_yarn lost-node index-step-one -D mapred.max.split.size=30000 -- --node-binary lost-node \
    -D mapreduce.map.speculative=false -D mapreduce.job.reduce.slowstart.completedmaps=1 &
  job=$!
  wait_until "three tasks on one node" test -s lost-node.marks/node
  test-cluster stop-nodemanager "$(<lost-node.marks/node)"
  touch lost-node.marks/lost
  wait "$job"
  [[ -e lost-node.marks/$(ls lost-node.marks/finished)_1 ]] || die "the lost map output was not made again"
  compare_outputs "the loss of a node manager"
}

# YARN kills the first attempt for its memory, after it has written its part. The next one must keep within it.
check_memory() {
  write_node_binary over-limit index-step-one <<'END'
if [[ $attempt == m_000000_0 ]]; then
  "$job" "$@"
  exec awk 'BEGIN { text = "x"; while (length(text) < 2^30) text = text text; system("sleep 600") }'
fi
END
  run_local_and_yarn lines-over-limit index-step-one --reducers 0 -- --node-binary over-limit -D mapreduce.map.speculative=false
  [[ $(cd over-limit.marks && echo *) == 'm_000000_0 m_000000_1' ]] || die "expected two attempts"
  grep -q "beyond the '[A-Z]*' memory limit" "$TEST_CLUSTER_DIR/logs/cluster.log" || die "YARN killed nothing"
  compare_outputs "a task that is killed for its memory"
}
