# shellcheck shell=bash
# The codecs that need another Hadoop than the plain one of tests/suite/hadoop.rs.
# OLD_CLIENT_JARS and NATIVE_LIBRARY_DIR name the directories that scripts/hadoop/lib.sh fetches.
# OLD_JAVA is a `java` that the old client can run on.

check_codecs() {
  local codec
  # Each part has several blocks, which are compressed in parallel.
  number-sort -q sequence - >ranks
  for codec in gz bz2 deflate zst; do
    number-sort -q --compress "$codec" sequence "$HOME_URI/ranks-$codec"
  done

  "$OLD_JAVA" -XX:TieredStopAtLevel=1 -cp "$HADOOP_CONF_DIR:$OLD_CLIENT_JARS/*" -Dmr.log.level=WARN \
    org.apache.hadoop.fs.FsShell -text 'ranks-{gz,bz2,deflate}/part-*' | cmp - <(cat ranks ranks ranks)
  report_pass "Hadoop 2.10 reads gz, bz2 and deflate"

  # One run of Streaming on the local runner reads our zstd and writes its own.
  local key=mapreduce.output.fileoutputformat.compress
  HADOOP_CLIENT_OPTS=-Djava.library.path=$NATIVE_LIBRARY_DIR hadoop jar "$HADOOP_STREAMING_JAR" \
    -D mapreduce.framework.name=local -D "$key=true" -D "$key.codec=org.apache.hadoop.io.compress.ZStandardCodec" \
    -mapper cat -numReduceTasks 0 -input ranks-zst -output theirs-zst &>zstd.log || die "$(<zstd.log)"
  stream-job -q -mapper cat -numReduceTasks 0 -input "$HOME_URI/theirs-zst/part-*.zst" -output - | cmp - ranks
  report_pass "Hadoop reads our zstd, and we read its"
}
