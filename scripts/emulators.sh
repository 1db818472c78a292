# shellcheck shell=bash
# Running another system's binaries on x86-64 Linux, for tests. Source it after cross.sh.

WINDOWS_PYTHON=$CROSS_DIR/windows-python

# start_wine DIRECTORY: makes a new Windows 10 in DIRECTORY, with Python on its PATH, for the `wine` commands that follow.
# The caller must call stop_wine at its end.
start_wine() {
  require_programs wine setarch micromamba x86_64-w64-mingw32-gcc
  [[ -f $WINDOWS_PYTHON/python.exe ]] ||
    micromamba create --quiet --yes --prefix "$WINDOWS_PYTHON" --platform win-64 --channel conda-forge python=3.14 >&2

  # Wine reads file names in the locale's encoding. The overrides keep it from offering downloads and writing menus.
  export WINEPREFIX=$1/wine WINEDEBUG=-all LC_ALL=C.UTF-8 WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
  export WINEPATH=Z:$WINDOWS_PYTHON\;Z:$WINDOWS_PYTHON/Library/bin
  # A crash then ends the program, and does not wait in a debugger.
  WINEDLLOVERRIDES+=';winedbg.exe='
  unset DISPLAY WAYLAND_DISPLAY
  mkdir "$WINEPREFIX" "$1/wine-bin"
  # Linux may put the heap of Debian's Wine at an address that Windows reserves. About one process in 7,000 then fails
  # to start, with error 1359. So addresses are not randomized, which all of Wine's children inherit.
  printf '#!/bin/bash\nexec setarch --addr-no-randomize %q "$@"\n' "$(command -v wine)" >"$1/wine-bin/wine"
  chmod +x "$1/wine-bin/wine"
  export PATH=$1/wine-bin:$PATH
  wineserver --persistent
  wine winecfg -v win10 >"$1/wine.log" 2>&1 || die "Wine did not start: $(<"$1/wine.log")"
  # With no TMP in the registry, a program that is started from Linux takes it from WINETMP.
  wine reg delete 'HKCU\Environment' /v TMP /f >/dev/null
  wine reg delete 'HKLM\System\CurrentControlSet\Control\Session Manager\Environment' /v TMP /f >/dev/null

  # Rust's standard library takes random bytes from this part of Windows 10, which Wine 8 lacks.
  local library=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
  [[ -f $library ]] || x86_64-w64-mingw32-gcc -shared -o "$library" -x c - -ladvapi32 <<'END'
#include <windows.h>
#include <ntsecapi.h>
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE bytes, SIZE_T len) { return RtlGenRandom(bytes, len); }
END
}

# Ends the Wine that start_wine made in the directory $1, and no other.
stop_wine() {
  [[ -d $1/wine ]] || return 0
  WINEPREFIX=$1/wine wineserver --kill || true
  WINEPREFIX=$1/wine wineserver --wait
}

# wrap_for_wine BINARIES SCRIPTS DIRECTORY: fills DIRECTORY with a command for each .exe in BINARIES, and for the pipeline.
wrap_for_wine() {
  local binary
  mkdir -p "$3"
  for binary in "$1"/*.exe; do
    printf '#!/bin/bash\nexec wine %q "$@"\n' "$binary" >"$3/$(basename -- "$binary" .exe)"
  done
  printf '#!/bin/bash\nexec wine cmd /d /c call %q "$@"\n' "Z:${2//\//\\}\\run-pipeline.cmd" >"$3/run-pipeline.sh"
  chmod +x "$3"/*
}

# run_with_qemu COMMAND...: runs a command for which ARM64 binaries start like any others, under QEMU with the old glibc.
# The kernel is told so in a namespace that ends with the command. That needs Linux 6.7 or later.
run_with_qemu() {
  require_programs qemu-aarch64 unshare
  # The start of an ELF file for ARM64, and the bits of it that count.
  local magic='\x7fELF\x02\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\xb7\x00'
  local mask='\xff\xff\xff\xff\xff\xff\xff\x00\xff\xff\xff\xff\xff\xff\xff\xff\xfe\xff\xff\xff'
  # QEMU's default processor has every extension, and is slow for it. This one has only what every ARM64 has.
  # With GLib's own allocator, QEMU may hang in a child that was forked while another thread held that allocator's lock.
  # shellcheck disable=SC2016 # the inner shell expands these
  G_SLICE=always-malloc QEMU_CPU=${QEMU_CPU:-cortex-a53} QEMU_LD_PREFIX=$(get_sysroot aarch64) \
  QEMU_SET_ENV=LD_LIBRARY_PATH=$(echo "$CROSS_TOOLS_DIR"/lib/gcc/aarch64-*/*) \
    unshare --user --map-root-user --mount bash -ec '
      mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
      printf %s "$0" >/proc/sys/fs/binfmt_misc/register
      exec "$@"' ":arm64:M::$magic:$mask:$(command -v qemu-aarch64):" "$@"
}
