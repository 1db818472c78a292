# shellcheck shell=bash
# Fetches Hadoop's jars and compiles our Java. Source it after ../lib.sh.
# Results are kept in MR_HADOOP_CACHE (default: target/hadoop), named by their sources' checksum.

HADOOP_SCRIPTS_DIR=$SCRIPTS_DIR/hadoop
# Hadoop loads native code and uses sun.misc.Unsafe. Without the first two options, every JVM warns about both.
# shellcheck disable=SC2034 # for the scripts that source this one
HADOOP_JAVA=(java --enable-native-access=ALL-UNNAMED --sun-misc-unsafe-memory-access=allow
  "-Dmr.log.level=${MR_HADOOP_LOG:-WARN}")

# parse_settings ARGUMENT...: puts each -D, as -DKEY=VALUE, in the array settings, and the rest in the array operands.
parse_settings() {
  settings=() operands=()
  while (($#)); do
    case $1 in
      -h | --help) show_help && exit ;;
      -D)
        [[ ${2:-} == ?*=* ]] || usage_error "-D needs KEY=VALUE"
        settings+=("-D$2")
        shift
        ;;
      -D?*=*) settings+=("$1") ;;
      -*) usage_error "unknown option $1" ;;
      *) operands+=("$1") ;;
    esac
    shift
  done
}

# build_cached_directory NAME BUILD_FUNCTION SOURCE...: prints the directory that BUILD_FUNCTION DIRECTORY SOURCE... filled.
build_cached_directory() {
  local name=$1 build_function=$2 cache checksum staging_directory
  shift 2
  cache=$(get_absolute_path "${MR_HADOOP_CACHE:-$(get_target_dir)/hadoop}")
  checksum=$(cat "$HADOOP_SCRIPTS_DIR/pom.xml" "$@" | cksum) || return
  name=$name-${checksum%% *}
  if [[ ! -d $cache/$name ]]; then
    # Tests call this in parallel, so the directory is renamed into place atomically by the first to finish.
    staging_directory=$(make_temp_dir "$cache") || return
    if mkdir "$staging_directory/$name" && ("$build_function" "$staging_directory/$name" "$@") </dev/null >&2; then
      mv "$staging_directory/$name" "$cache/" 2>/dev/null || true
    fi
    rm -rf "$staging_directory"
    [[ -d $cache/$name ]] || die "could not prepare $cache/$name"
  fi
  printf '%s\n' "$cache/$name"
}

# fetch_jars PROFILE DIRECTORY
fetch_jars() {
  local log
  require_programs mvn
  log_message "fetching Hadoop's $1 jars with Maven (first run only)"
  # Hadoop's test jars carry site files that would change its defaults.
  log=$(mvn --batch-mode --quiet --file "$HADOOP_SCRIPTS_DIR/pom.xml" "-P$1" \
    org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies \
    -DincludeScope=runtime -DexcludeClassifiers=tests "-DoutputDirectory=$2" 2>&1) && return
  printf '%s\n' "$log"
  return 1
}

fetch_client_jars() { fetch_jars client "$1"; }
fetch_old_client_jars() { fetch_jars old-client "$1"; }
fetch_cluster_jars() { fetch_jars cluster "$1"; }

fetch_native_library() {
  local platform
  require_programs jar
  platform=Linux-$(uname -m | sed s/x86_64/amd64/)
  fetch_jars native "$1" && cd "$1" && jar xf hadoop-apache-*.jar "nativelib/$platform/libhadoop.so" &&
    mv "nativelib/$platform/libhadoop.so" . && rm -r nativelib ./*.jar
}

# compile_java JARS DIRECTORY SOURCE...
compile_java() {
  require_programs javac
  javac --release 25 -cp "$1/*" -d "$2" "${@:3}"
}

compile_java_jobs() {
  local jar_directory
  require_programs jar
  jar_directory=$(get_client_jar_dir) || return
  # A jar, because that is what a job ships to YARN.
  mkdir "$1/classes" && compile_java "$jar_directory" "$1/classes" "${@:2}" &&
    jar cf "$1/twins.jar" -C "$1/classes" . && rm -r "$1/classes"
}

compile_cluster() {
  local jar_directory
  jar_directory=$(get_cluster_jar_dir) && compile_java "$jar_directory" "$@"
}

# Each of these prints a directory, after fetching or compiling what belongs in it.
get_client_jar_dir() { build_cached_directory client-jars fetch_client_jars; }
get_old_client_jar_dir() { build_cached_directory old-client-jars fetch_old_client_jars; }
get_cluster_jar_dir() { build_cached_directory cluster-jars fetch_cluster_jars; }
get_native_library_dir() { build_cached_directory native fetch_native_library; }
get_java_jobs_dir() { build_cached_directory twins compile_java_jobs "$HADOOP_SCRIPTS_DIR/RunTwin.java" "$PROJECT_DIR"/*/java/*.java; }
get_cluster_class_dir() { build_cached_directory cluster compile_cluster "$HADOOP_SCRIPTS_DIR"/Test{Cluster,Hdfs,Yarn}.java; }
