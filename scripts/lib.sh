# shellcheck shell=bash
# Functions that the scripts share. Source it; it works in bash 3.2.

SCRIPTS_DIR=$(CDPATH='' cd -P -- "$(dirname -- "${BASH_SOURCE[0]}")" && pwd)
PROJECT_DIR=$(dirname -- "$SCRIPTS_DIR")

log_message() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
  log_message "$@"
  exit 1
}

usage_error() {
  log_message "$* (try --help)"
  exit 2
}

# Prints the comment at the top of the running script.
show_help() {
  sed -n '1d; /^#/!q; s/^# \{0,1\}//p' <"$0"
}

require_programs() {
  local program
  for program; do
    command -v "$program" >/dev/null || die "$program is needed, but is not on PATH"
  done
}

get_absolute_path() {
  case $1 in
    /*) printf '%s\n' "$1" ;;
    *) printf '%s\n' "${PWD%/}/$1" ;;
  esac
}

# Makes a directory that only this user can read, in $1 or the system's temporary directory, and prints its path.
make_temp_dir() {
  local parent
  parent=$(get_absolute_path "${1:-${TMPDIR:-/tmp}}")
  mkdir -p "$parent" && mktemp -d "${parent%/}/mr-XXXXXXXX"
}

is_checkout() {
  [[ -f $PROJECT_DIR/Cargo.toml && -d $PROJECT_DIR/mr-core ]]
}

get_target_dir() {
  get_absolute_path "${CARGO_TARGET_DIR:-$PROJECT_DIR/target}"
}

# Prints the path of the job binary $1: from MR_BIN_DIR, else freshly built in a checkout,
# else from a release archive, else from PATH.
find_job_binary() {
  local name=$1 dir
  if [[ -n ${MR_BIN_DIR:-} ]]; then
    [[ -f $MR_BIN_DIR/$name && -x $MR_BIN_DIR/$name ]] || die "no $name in MR_BIN_DIR ($MR_BIN_DIR)"
    get_absolute_path "$MR_BIN_DIR/$name"
    return
  fi
  if is_checkout && command -v cargo >/dev/null; then
    dir=$(get_target_dir)
    [[ -x $dir/release/$name ]] || log_message "building $name; the first build takes a few minutes"
    # From the checkout, for its toolchain and settings. The whole workspace, because cargo
    # picks features by the packages selected and would rebuild the library for another choice.
    (cd "$PROJECT_DIR" && cargo build --release --quiet --workspace --bin "$name" --target-dir "$dir") \
      </dev/null >&2 || die "could not build $name"
    printf '%s\n' "$dir/release/$name"
    return
  fi
  for dir in "$SCRIPTS_DIR" "$PROJECT_DIR/bin"; do
    if [[ -f $dir/$name && -x $dir/$name ]]; then
      printf '%s\n' "$dir/$name"
      return
    fi
  done
  type -P "$name" || die "cannot find $name: install Rust to build it, or set MR_BIN_DIR"
}

# Runs a command so that a signal can stop it. Bash defers its traps until a foreground
# command ends, but not while it waits for a background one.
run_interruptible_command() {
  local status=0
  "$@" <&0 &
  running_pid=$!
  wait "$running_pid" || status=$?
  running_pid=
  return "$status"
}

# Calls the function $1 however the script ends, after stopping run_interruptible_command's command.
on_exit() {
  exit_function=$1
  running_pid=
  trap '"$exit_function"' EXIT
  trap 'exit_on_signal HUP' HUP
  trap 'exit_on_signal INT' INT
  trap 'exit_on_signal TERM' TERM
}

exit_on_signal() {
  trap '' HUP INT TERM
  # Always TERM: background commands start with INT ignored. If the command was terminated by the same
  # signal, bash may have lost its status, and would then wait for as long as any child lives.
  if [[ -n $running_pid ]] && kill -TERM "$running_pid" 2>/dev/null; then
    wait "$running_pid" 2>/dev/null || true
  fi
  "$exit_function" || true
  # Terminating by the signal, rather than exiting, also stops a shell loop that called us.
  trap - EXIT "$1"
  kill -s "$1" $$
}
