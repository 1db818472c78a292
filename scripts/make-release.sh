#!/usr/bin/env bash
# Builds release archives and wheels, and prints their paths.
#
# Usage: make-release.sh [--all | --target TARGET...] [DIRECTORY]
#
# With no option it builds one archive, for this system, with the installed Rust. To hand out, build for these:
#
#   x86_64-unknown-linux-gnu    a .tar.gz for any Linux with glibc 2.17 or later
#   aarch64-unknown-linux-gnu   the same for ARM64
#   x86_64-pc-windows-gnu       a .zip; needs the package gcc-mingw-w64-x86-64
#
# That needs x86-64 Linux and micromamba, which installs the compilers in target/cross. --all builds all three.
#
# The archives go to DIRECTORY (default: target/dist). Each holds mr-hadoop, stream-job, the six jobs, the course's
# programs, the scripts that run them, manual pages, shell completions, the samples, the manual and the licences.
# Each TARGET also gets a wheel of the programs, for pip.
# Needs Rust and Python 3. MR_BIN_DIR names binaries to use in place of a fresh build for this system.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=lib.sh
source "$(dirname -- "$0")/lib.sh"
# shellcheck source-path=SCRIPTDIR source=cross.sh
source "$SCRIPTS_DIR/cross.sh"

targets=()
destination=
while (($#)); do
  case $1 in
    -h | --help) show_help && exit ;;
    --all) targets=("${CROSS_TARGETS[@]}") ;;
    --target)
      [[ " ${CROSS_TARGETS[*]} " == *" ${2:-} "* ]] || usage_error "--target takes one of ${CROSS_TARGETS[*]}"
      targets+=("$2")
      shift
      ;;
    -*) usage_error "unknown option $1" ;;
    *)
      [[ -z $destination ]] || usage_error "expected at most one directory"
      destination=$1
      ;;
  esac
  shift
done
require_programs cargo rustc python3 tar
destination=$(get_absolute_path "${destination:-$(get_target_dir)/dist}")
version=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$PROJECT_DIR/Cargo.toml")

scratch=
remove_temporary_files() { rm -rf "$scratch"; }
on_exit remove_temporary_files
scratch=$(make_temp_dir "")
umask 022

# What all the archives have. The programs are those that have a sample.
common_directory=$scratch/common
share_directory=$scratch/share
mkdir -p "$common_directory"/{bin,scripts,samples,licenses} "$scratch/native" \
  "$share_directory"/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d,powershell}
cp -R "$PROJECT_DIR"/{*.md,LICENSE-*,docs} "$common_directory/"
programs=()
for sample in "$PROJECT_DIR"/*/sample "$PROJECT_DIR"/course/samples/*; do
  program=$(basename -- "${sample%/sample}")
  programs+=("$program")
  cp -R "$sample" "$common_directory/samples/$program"
done

# A binary for another system cannot run here, so this system's write the manual pages and completions for all.
for program in "${programs[@]}"; do
  binary=$(find_job_binary "$program")
  ln -s "$binary" "$scratch/native/$program"
  "$binary" --generate man >"$share_directory/man/man1/$program.1"
  "$binary" --generate bash >"$share_directory/bash-completion/completions/$program"
  "$binary" --generate zsh >"$share_directory/zsh/site-functions/_$program"
  "$binary" --generate fish >"$share_directory/fish/vendor_completions.d/$program.fish"
  "$binary" --generate powershell >"$share_directory/powershell/$program.ps1"
done

# pack_archive TARGET NAME BINARIES RUST: makes the archive NAME from the directory BINARIES, which the Rust in RUST has built.
# It leaves the archive's licences in $scratch/licenses.
pack_archive() {
  local target=$1 name=$2 binaries=$3 root=$scratch/$2 archive program
  cp -R "$common_directory" "$root"
  # This also refuses a licence that we do not accept, or a stale Cargo.lock.
  python3 "$SCRIPTS_DIR/dependency-notices.py" "$target" >"$root/licenses/dependencies.txt"
  cp "$4/share/doc/rust/COPYRIGHT-library.html" "$root/licenses/rust-standard-library.html"

  if [[ $target == *-windows-gnu ]]; then
    for program in "${programs[@]}"; do cp "$binaries/$program.exe" "$root/bin/"; done
    cp "$SCRIPTS_DIR/run-pipeline.cmd" "$root/scripts/"
    mkdir "$root/share" && cp -R "$share_directory/powershell" "$root/share/"
    # MinGW-w64's start-up code is part of each binary.
    cp /usr/share/doc/mingw-w64-common/copyright "$root/licenses/mingw-w64.txt"
    archive=$name.zip
    (cd "$scratch" && python3 -m zipfile --create "$archive" "$name")
  else
    for program in "${programs[@]}"; do cp "$binaries/$program" "$root/bin/"; done
    cp "$SCRIPTS_DIR"/{run-pipeline.sh,run-on-cluster.sh,lib.sh} "$root/scripts/"
    cp -R "$share_directory" "$root/"
    # Who built it is no part of the archive. GNU's tar and BSD's have different options for that.
    local owner_options=(--uid 0 --gid 0)
    [[ $(tar --version) != *GNU* ]] || owner_options=(--owner=0 --group=0)
    archive=$name.tar.gz
    tar -czf "$scratch/$archive" "${owner_options[@]}" --numeric-owner -C "$scratch" "$name"
  fi
  rm -rf "$scratch/licenses"
  mv "$root/licenses" "$scratch/"
  rm -rf "$root"
  mkdir -p "$destination"
  mv "$scratch/$archive" "$destination/"
  printf '%s\n' "$destination/$archive"
}

if ((${#targets[@]} == 0)); then
  host_target=$(rustc --print host-tuple)
  pack_archive "$host_target" "mr-jobs-$version-$host_target" "$scratch/native" "$(rustc --print sysroot)"
  exit
fi
python3 -m venv "$scratch/maturin"
"$scratch/maturin/bin/pip" install --quiet --disable-pip-version-check maturin >&2
# shellcheck disable=SC2031 # the subshell of run_cross_program is not involved
export PATH=$scratch/maturin/bin:$PATH
for target in "${targets[@]}"; do
  log_message "building for $target"
  run_cross_cargo "$target" build --release --quiet --workspace "${programs[@]/#/--bin=}" >&2
  name=mr-jobs-$version-$target
  [[ $target != *-linux-* ]] || name+=-glibc$MIN_GLIBC_VERSION
  pack_archive "$target" "$name" "$CROSS_DIR/$target/release" "$CROSS_TOOLS_DIR"
  run_cross_program "$target" "$SCRIPTS_DIR/wheel_backend.py" "$destination" --release \
    --compatibility "manylinux_${MIN_GLIBC_VERSION/./_}" --licenses "$scratch/licenses"
done
