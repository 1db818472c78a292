#!/usr/bin/env bash
# Has Hadoop read SequenceFiles and write them again, to test ours against it.
#
# Usage: copy-sequence-files.sh FILE...
#
# FILE.txt gets a line for each record. FILE.copy gets the records with the same classes and compression.
# Needs a JDK (25 or later) and Maven.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=../lib.sh
source "$(dirname -- "$0")/../lib.sh"
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$SCRIPTS_DIR/hadoop/lib.sh"

[[ ${1:-} != -h && ${1:-} != --help ]] || { show_help && exit; }
(($#)) || usage_error "expected a FILE"
require_programs java
jar_directory=$(get_client_jar_dir)
exec "${HADOOP_JAVA[@]}" -cp "$HADOOP_SCRIPTS_DIR:$jar_directory/*" \
  "$HADOOP_SCRIPTS_DIR/CopySequenceFiles.java" "$@"
