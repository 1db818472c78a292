# shellcheck shell=bash
# The binaries on this machine, with their input and output on HDFS.

check_hdfs() {
  local job codec
  for job in index-step-one index-step-two invert-index kv-text anagram number-sort; do
    "$job" -q --reducers 2 "$(get_job_input "$job")" "expected/$job"
    "$job" -q --reducers 2 -D mapred.max.split.size=10000 "$HOME_URI/$(get_job_input "$job")" "$HOME_URI/out/$job"
  done

  invert-index -q 'text/{sub/*,*.txt}' expected/glob
  invert-index -q -fs hdfs://localhost 'text/{sub/*,*.txt}' out/glob
  run-pipeline.sh -q text expected/pipeline
  run-pipeline.sh -q -fs hdfs:/// text out/pipeline

  kv-text -q text expected/codecs
  for codec in gz bz2 zst deflate; do
    kv-text -q --compress "$codec" --overwrite text "$HOME_URI/packed"
    cmp <(anagram -q --reducers 0 "$HOME_URI/packed" -) <(anagram -q --reducers 0 expected/codecs -)
  done
  assert_fails --overwrite kv-text text "$HOME_URI/packed"
  kv-text -q text "$HOME_URI/out/codecs"
  assert_fails 'bad, line 3' number-sort --overwrite "$HOME_URI/bad" "$HOME_URI/out/codecs"
  assert_fails 'cannot reach the name node' timeout 10 kv-text hdfs://localhost:1/text -

  check_csv
  check_memory_limit
  check_file_under_construction
  check_unsupported_features
  check_distributed_cache_from_hdfs
  compare_outputs HDFS
}

# Quoted line terminators cross the boundaries of blocks and splits, and a typed chain reads and writes HDFS.
check_csv() {
  awk 'BEGIN {
    print "id,phone,note,up,down,status"
    for (row = 0; row < 5000; row++) printf "%d,%d,\"a\n1,2,b,3,4,5\",%d,7,200\n", row, row % 9, row
  }' >flows.csv
  printf '%s\n' a,b b,c c,a c,b >links.csv
  hadoop fs -D dfs.blocksize=16384 -put flows.csv links.csv .
  flow-sum -q --header flows.csv expected/csv
  flow-sum -q --header -D mapred.max.split.size=10000 "$HOME_URI/flows.csv" "$HOME_URI/out/csv"
  page-rank -q links.csv expected/typed-chain
  page-rank -q "$HOME_URI/links.csv" "$HOME_URI/out/typed-chain"
}

check_memory_limit() {
  # 110 MB in and 220 MB out.
  seq 13000000 | number-sort -q --reducers 0 - "$HOME_URI/large"
  command time -o peak -f %M number-sort -q --memory 64M "$HOME_URI/large" "$HOME_URI/large-sorted"
  (($(<peak) <= 64 << 10)) || die "--memory 64M on HDFS peaked at $(<peak) KiB"
  report_pass "HDFS: --memory 64M peaked at $(<peak) KiB"
}

# Hadoop's client keeps a file open, with one finished block that ends inside a line.
check_file_under_construction() {
  local uploader_pid input_fd
  mkfifo log-feed
  hadoop fs -D dfs.blocksize=1m -put -d - open.log <log-feed &
  uploader_pid=$!
  exec {input_fd}>log-feed
  head -c 1500000 sequence >&"$input_fd"
  wait_until "the first block" has_output number-sort -q "$HOME_URI/open.log" -

  head -c $((1 << 20)) sequence | sed '$d' | number-sort -q - - >whole-lines
  number-sort "$HOME_URI/open.log" - 2>open.notes | cmp - whole-lines
  grep -q 'open.log is growing' open.notes || die "no note in $(<open.notes)"
  number-sort -q -D mapred.max.split.size=100000 "$HOME_URI/open.log" - | cmp - whole-lines

  # Once it is closed, its last line counts, though that has no line end.
  exec {input_fd}>&-
  wait "$uploader_pid"
  cmp <(number-sort -q "$HOME_URI/open.log" -) <(head -c 1500000 sequence | number-sort -q - -)

  # Appending reopens the last block, whose lines must not be skipped.
  hadoop fs -appendToFile - open.log <log-feed &
  uploader_pid=$!
  exec {input_fd}>log-feed
  wait_until "the file to be reopened" fails_with_message 'open for writing' number-sort "$HOME_URI/open.log" -
  exec {input_fd}>&-
  wait "$uploader_pid"
  report_pass "HDFS: a file that is open for writing gives no half line"
}

has_output() {
  [[ $("$@" 2>/dev/null) ]]
}

fails_with_message() {
  (assert_fails "$@") 2>/dev/null
}

check_unsupported_features() {
  hadoop fs -mkdir zone
  hadoop org.apache.hadoop.hdfs.tools.CryptoAdmin -createZone -keyName test -path "${HOME_URI#"$TEST_CLUSTER_FS"}/zone" >/dev/null
  hadoop fs -put bad zone
  assert_fails 'encryption zones are not supported' kv-text "$HOME_URI/zone" -
  assert_fails 'encryption zones are not supported' kv-text text "$HOME_URI/zone/out"
  # An empty zone must not be replaced by a directory of plain text.
  hadoop fs -rm -r zone/bad zone/.Trash >/dev/null
  assert_fails 'encryption zones are not supported' kv-text text "$HOME_URI/zone"
  assert_fails 'only local paths, file:// and hdfs://' kv-text viewfs://test/text -
  report_pass "HDFS: encryption zones and viewfs:// are refused"
}

check_distributed_cache_from_hdfs() {
  mkdir -p shipped/tables
  printf '#!/bin/sh\ncat greeting tables/one packed/tables/one -\n' >shipped/mapper.sh
  echo hello >shipped/hello.txt
  echo one >shipped/tables/one
  tar -czf shipped/tables.tgz -C shipped tables
  hadoop fs -put shipped .
  local source_uri=$HOME_URI/shipped
  stream-job -q -files "$source_uri/mapper.sh,$source_uri/hello.txt#greeting,$source_uri/tables" -archives "$source_uri/tables.tgz#packed" \
    -mapper mapper.sh -numReduceTasks 0 -input "$HOME_URI/bad" -output "$HOME_URI/out/shipping"
  mkdir -p expected/shipping
  touch expected/shipping/_SUCCESS
  printf '%s\t\n' hello one one 1 2 three >expected/shipping/part-00000
  assert_fails missing.tgz stream-job -archives "$source_uri/missing.tgz" -mapper cat -input bad -output -
}
