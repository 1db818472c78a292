# shellcheck shell=bash
# Building on x86-64 Linux for the systems of the release archives. Source it after lib.sh.
#
# Rust and the C compilers for Linux come from conda-forge, whose system libraries are those of glibc 2.17.
# A binary needs a glibc no newer than the one that it was linked against. The compiler for Windows is MinGW-w64's.

# x86-64 Linux is last: its linker also links the build scripts, so the others' builds are stale after it.
# shellcheck disable=SC2034 # for the scripts that source this one
CROSS_TARGETS=(aarch64-unknown-linux-gnu x86_64-pc-windows-gnu x86_64-unknown-linux-gnu)
MIN_GLIBC_VERSION=2.17
# The newest Rust for which conda-forge has the other systems' libraries or their source. It is older than
# Cargo.toml's `rust-version`, so the code must use nothing that came after it.
CROSS_RUST_VERSION=1.96.0

CROSS_DIR=$(get_target_dir)/cross
CROSS_TOOLS_DIR=$CROSS_DIR/tools

install_cross_tools() {
  [[ ! -f $CROSS_TOOLS_DIR/ready-$CROSS_RUST_VERSION ]] || return 0
  [[ $(uname -sm) == "Linux x86_64" ]] || die "building for another system needs x86-64 Linux"
  require_programs micromamba
  log_message "installing the compilers in $CROSS_TOOLS_DIR"
  micromamba create --quiet --yes --prefix "$CROSS_TOOLS_DIR" --channel conda-forge {rust,rust-src}="$CROSS_RUST_VERSION" \
    sysroot_linux-{64,aarch64}="$MIN_GLIBC_VERSION" gcc_impl_linux-{64,aarch64} >&2 || die "could not install the compilers"
  # As installed, these compilers make each binary look for libraries in this directory, on whichever machine it runs.
  sed -i 's/%{!static:-rpath [^}]*}//' "$CROSS_TOOLS_DIR"/lib/gcc/*/*/specs
  touch "$CROSS_TOOLS_DIR/ready-$CROSS_RUST_VERSION"
}

# get_sysroot TARGET: prints the directory that holds the old glibc for a Linux target.
get_sysroot() {
  printf '%s\n' "$CROSS_TOOLS_DIR/${1%%-*}-conda-linux-gnu/sysroot"
}

# run_cross_cargo TARGET COMMAND [ARGUMENT...]: runs a cargo command for TARGET. It builds in $CROSS_DIR/TARGET.
run_cross_cargo() {
  run_cross_program "$1" cargo "${@:2}"
}

# run_cross_program TARGET PROGRAM COMMAND [ARGUMENT...]: the same for any PROGRAM that takes Cargo's options after COMMAND.
run_cross_program() (
  local target=$1 program=$2 command=$3 prefix
  install_cross_tools
  case $target in
    x86_64-unknown-linux-gnu | aarch64-unknown-linux-gnu) prefix=$CROSS_TOOLS_DIR/bin/${target%%-*}-conda-linux-gnu ;;
    x86_64-pc-windows-gnu) prefix=x86_64-w64-mingw32 ;;
    *) die "cannot build for $target; the targets are ${CROSS_TARGETS[*]}" ;;
  esac
  require_programs "$prefix-gcc"
  local name=${target//-/_}
  export "CC_$name=$prefix-gcc" "AR_$name=$prefix-ar" "CARGO_TARGET_${name^^}_LINKER=$prefix-gcc"
  export PATH=$CROSS_TOOLS_DIR/bin:$PATH CARGO_TARGET_DIR=$CROSS_DIR
  local options=(--locked --ignore-rust-version --target "$target")
  if [[ ! -d $CROSS_TOOLS_DIR/lib/rustlib/$target ]]; then
    # conda-forge lacks this Rust's standard library for the target, so cargo builds it from source.
    # That option is unstable, and the variable lets a stable compiler take it. With `test` always in the list,
    # the tests and the binaries share their builds of the dependencies.
    export RUSTC_BOOTSTRAP=1
    options+=("-Zbuild-std=std,test")
  fi
  cd "$PROJECT_DIR" && "$program" "$command" "${options[@]}" "${@:4}"
)
