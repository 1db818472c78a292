# shellcheck shell=bash
# Jobs on a cluster that authenticates with Kerberos, and encrypts its calls and its blocks in transit.

check_kerberos() {
  local no_ticket_prefix=(env KRB5CCNAME=FILE:no-tickets)
  assert_fails 'cannot authenticate' run_with_timeout "${no_ticket_prefix[@]}" kv-text "$HOME_URI/text" -

  # The ticket, and not this variable, says whose home directory a bare path starts in.
  invert-index -q text expected/ticket
  HADOOP_USER_NAME=nobody run_with_timeout invert-index -q -fs hdfs:/// text out/ticket

  test-cluster stop-datanode 1
  run_local_and_hdfs dead-node number-sort "${MULTI_BLOCK_OPTIONS[@]}" sequence
  test-cluster start-datanode 1

  # A task has no ticket, only the delegation token that YARN gives it.
  # The job has no reducer: a secured node manager serves map output only with native code that the jars lack.
  run_local_and_yarn lines-token index-step-one --reducers 0
  compare_outputs Kerberos
}
