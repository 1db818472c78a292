# shellcheck shell=bash
# The jobs on YARN, through run-on-cluster.sh.

YARN_OPTIONS=(-D mapreduce.task.io.sort.mb=8)
# Several map tasks, some of which share a file.
SPLIT_OPTIONS=(-D mapred.max.split.size=60000)

# run_local_and_yarn NAME JOB OPTION... [-- OPTION...]: runs the job here, and on YARN. The options after -- are for YARN alone.
run_local_and_yarn() {
  local name=$1 job=$2 input options=()
  input=$(get_job_input "$job")
  shift 2
  while (($#)) && [[ $1 != -- ]]; do
    options+=("$1")
    shift
  done
  "$job" -q "${options[@]}" --counters "$name.local.json" "$input" "expected/$name"
  JOB_SECONDS=900 run_with_timeout run-on-cluster.sh "$job" -q "${YARN_OPTIONS[@]}" "${options[@]}" "${@:2}" \
    --counters "$name.json" "$input" "out/$name"
  local counter_pattern='"(Map (in|out)put records|Reduce input groups|Reduce output records|Words)"'
  diff <(grep -E "$counter_pattern" "$name.local.json") <(grep -E "$counter_pattern" "$name.json")
}

check_yarn() {
  local first_pid second_pid
  assert_fails 'hadoop fs -put' run-on-cluster.sh kv-text "file://$PWD/text" out/refused
  assert_fails 'directory on HDFS' run-on-cluster.sh kv-text text -
  assert_fails 'already exists' run-on-cluster.sh kv-text text counts
  assert_fails 'put the output elsewhere' run-on-cluster.sh kv-text text 'a,b/refused'

  # The test cluster runs two jobs at a time.
  run_builtin_job_cases &
  first_pid=$!
  run_other_cases &
  second_pid=$!
  wait "$first_pid"
  wait "$second_pid"
  compare_outputs YARN
}

run_builtin_job_cases() {
  run_local_and_yarn index-step-one index-step-one --reducers 2
  run_local_and_yarn index-step-two index-step-two --style arrow -D mapred.max.split.size=30000
  run_local_and_yarn invert-index invert-index --reducers 2 --compress gz
  run_local_and_yarn kv-text kv-text --separator ' a' --ignore-case
  run_local_and_yarn anagram anagram "${SPLIT_OPTIONS[@]}"
  run_local_and_yarn lines-number-sort number-sort --reducers 3 -D mapred.max.split.size=20000
}

run_other_cases() {
  # shellcheck disable=SC2016 # it must stay text
  run_local_and_yarn awkward-job "$MR_BIN_DIR/awkward-job" --reducers 3 --mark ' "$(x)" ;é' "${SPLIT_OPTIONS[@]}"
  run_local_and_yarn lines-map-only index-step-one --reducers 0 -D mapred.max.split.size=40000 -D mapreduce.job.name='a b'
  assert_fails 'bad, line 3: "three"' run-on-cluster.sh number-sort "${YARN_OPTIONS[@]}" -D mapreduce.map.maxattempts=1 bad out/bad
  check_streaming_job
  check_streaming_env
  check_interrupt
}

check_streaming_job() {
  index-step-one -q text/long.txt expected/lines-streaming
  hadoop jar "$HADOOP_STREAMING_JAR" "${YARN_OPTIONS[@]}" -D mapreduce.job.maps=1 -files "$MR_BIN_DIR/index-step-one" \
    -D stream.map.output=keyonlytext -D stream.reduce.input=keyonlytext -D stream.reduce.output=keyonlytext \
    -mapper 'index-step-one --task map' -combiner 'index-step-one --task combine' \
    -reducer 'index-step-one --task reduce' -input text/long.txt -output out/lines-streaming &>streaming.log ||
    die "$(<streaming.log)"
  grep -A9 mr-core streaming.log | grep -q 'Map input records=6000' || die "no counters in $(<streaming.log)"
}

# stream-job gives scripts the variables that YARN does. Hadoop's local runner ignores these settings.
check_streaming_env() {
  # shellcheck disable=SC2016 # for YARN and stream-job to expand
  local job=(
    -D 'mapreduce.admin.user.env=MR_ADMIN=a,MR_JOINED=a'
    -D 'mapred.child.env=MR_CHILD=c,MR_NAMED=c'
    -D 'mapred.child.env.MR_IGNORED=i'
    -D 'mapred.map.child.env=MR_MAP=x y=z,stray,MR_JOINED=b,MR_JOINED=c,MR_EMPTY=,MR_NAMED=m,MR_SETTING=m,MR_CMDENV=m'
    -D 'mapreduce.map.env.MR_NAMED=a,b'
    -D 'mapreduce.reduce.env.MR_EXPANDED=${MR_SETTING}/$MR_ADMIN/${MR_ADMIN}/{{MR_ADMIN}}/$MR_UNSET'
    -D MR_SETTING=s -D mapreduce.job.maps=1 -input bad -cmdenv MR_CMDENV=e
    -mapper "sh -c 'env | grep -E ^MR_[A-Z]+= | sed s/^/map:/'"
    -reducer "sh -c 'cat; env | grep -E ^MR_[A-Z]+= | sort'"
  )
  stream-job -q "${job[@]}" -output streaming-env
  hadoop jar "$HADOOP_STREAMING_JAR" "${YARN_OPTIONS[@]}" "${job[@]}" -output streaming-env &>streaming-env.log ||
    die "$(<streaming-env.log)"
  grep -q '^map:MR_JOINED=a:b:c' streaming-env/part-00000
  diff streaming-env/part-00000 <(hadoop fs -cat streaming-env/part-00000)
  report_pass "YARN: stream-job applies the .env settings"
}

# The site's own log settings hide the line in which Hadoop's client names the job.
check_interrupt() {
  local signal pid id status
  cp -r "$HADOOP_CONF_DIR" quiet-site
  sed -i '/=INFO$/d; s/^log4j.rootLogger=.*/log4j.rootLogger=WARN,stderr/' quiet-site/log4j.properties
  for signal in TERM INT; do
    # shellcheck disable=SC2016 # for the task to expand
    write_node_binary "endless-$signal" kv-text <<<'echo "$mapreduce_job_id" >"$marks/id"; exec sleep 600'
    HADOOP_CONF_DIR=quiet-site env --default-signal=INT setsid \
      run-on-cluster.sh kv-text -q "${YARN_OPTIONS[@]}" --node-binary "endless-$signal" text out/interrupted &
    pid=$! status=0
    wait_until "the job to start" test -s "endless-$signal.marks/id"
    id=$(<"endless-$signal.marks/id")
    # Ctrl-C reaches Hadoop's client too.
    if [[ $signal == INT ]]; then kill -INT -- "-$pid"; else kill -TERM "$pid"; fi
    wait "$pid" || status=$?
    [[ $status == $((128 + $(kill -l "$signal"))) ]] || die "status $status after SIG$signal"
    [[ $(hadoop job -status "$id" 2>&1) == *'Job state: KILLED'* ]] || die "$id was not killed by SIG$signal"
  done
  report_pass "YARN: an interrupt kills the job"
}
