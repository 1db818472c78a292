#!/usr/bin/env python3
"""Builds the wheel of mr-hadoop, stream-job and the jobs. It is pip's build backend, and make-release.sh runs it.

maturin packages the binaries of one Cargo package, which is mr-hadoop. This module first builds the binaries of the
other packages, and copies them to maturin's data directory. It must run on every Python that pyproject.toml allows.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

PROJECT_DIRECTORY = Path(__file__).resolve().parent.parent
# These two must agree with [tool.maturin] in pyproject.toml.
DATA_DIRECTORY = PROJECT_DIRECTORY / "target" / "wheel-data"
MATURIN_PACKAGE = "mr-hadoop"


class UnsupportedOperation(Exception):
    """PEP 517's name for the error of a backend that cannot build a source distribution."""


def run_tool(*command: str | Path) -> str:
    """Returns the standard output of command."""
    if not shutil.which(command[0]):
        raise SystemExit(f"{command[0]} is not on PATH; docs/install.md lists what a build needs")
    process = subprocess.run(command, cwd=PROJECT_DIRECTORY, stdout=subprocess.PIPE, encoding="utf-8", check=False)
    if process.returncode:
        raise SystemExit(f"{command[0]} failed with status {process.returncode}")
    return process.stdout


def build_job_binaries(cargo_options: list[str]) -> list[Path]:
    """Builds the binaries of every publishable package other than MATURIN_PACKAGE, and returns their paths."""
    binary_options = []
    for package in json.loads(run_tool("cargo", "metadata", "--format-version=1", "--no-deps"))["packages"]:
        if package["publish"] != [] and package["name"] != MATURIN_PACKAGE:
            binary_options += [f"--bin={target['name']}" for target in package["targets"] if "bin" in target["kind"]]
    output = run_tool(
        "cargo", "build", "--workspace", "--message-format=json-render-diagnostics", *binary_options, *cargo_options
    )
    messages = [json.loads(line) for line in output.splitlines()]
    return [Path(message["executable"]) for message in messages if message.get("executable")]


def build_wheel_file(output_directory: Path, cargo_options: list[str], compatibility: str, license_directory: Path | None = None) -> Path:
    """Returns the path of the new wheel. compatibility is maturin's platform tag, which maturin verifies."""
    binaries = build_job_binaries(cargo_options)
    shutil.rmtree(DATA_DIRECTORY, ignore_errors=True)
    try:
        (DATA_DIRECTORY / "scripts").mkdir(parents=True)
        for binary in binaries:
            shutil.copy(binary, DATA_DIRECTORY / "scripts")
        if license_directory:
            shutil.copytree(license_directory, DATA_DIRECTORY / "data/share/doc/mr-hadoop/licenses")
        os.environ["MATURIN_NO_MISSING_BUILD_BACKEND_WARNING"] = "1"
        with tempfile.TemporaryDirectory() as staging_directory:
            run_tool("maturin", "build", "--out", staging_directory, "--compatibility", compatibility, *cargo_options)
            (wheel,) = Path(staging_directory).glob("*.whl")
            return Path(shutil.move(wheel, output_directory / wheel.name))
    finally:
        shutil.rmtree(DATA_DIRECTORY, ignore_errors=True)


def build_wheel(
    wheel_directory: str, config_settings: dict[str, str] | None = None, metadata_directory: str | None = None
) -> str:
    """PEP 517's hook. `pip install -C cargo-options=--locked .` makes a debug build."""
    cargo_options = shlex.split((config_settings or {}).get("cargo-options", "--locked --release"))
    return build_wheel_file(Path(wheel_directory), cargo_options, compatibility="linux").name


def build_sdist(sdist_directory: str, config_settings: dict[str, str] | None = None) -> str:
    raise UnsupportedOperation("there is no source distribution; install from a clone or a git URL")


def main() -> None:
    parser = argparse.ArgumentParser(description="Builds a wheel to distribute. Other options go to Cargo.")
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--compatibility", required=True, help="maturin's platform tag for Linux")
    parser.add_argument("--licenses", type=Path, required=True, help="the directory of the dependencies' notices")
    args, cargo_options = parser.parse_known_args()
    print(build_wheel_file(args.output_directory, cargo_options, args.compatibility, args.licenses))


if __name__ == "__main__":
    main()
