#!/usr/bin/env python3
"""Prints the licences of the crates in our binaries, and fails if one is not on the list of those we accept."""

import argparse
import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

PROJECT_DIR = Path(__file__).resolve().parent.parent

# Each asks for no more than its notice.
ACCEPTED_LICENCES = {
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "BSL-1.0",
    "bzip2-1.0.6",
    "CC0-1.0",
    "ISC",
    "LLVM-exception",
    "MIT",
    "MIT-0",
    "Unicode-3.0",
    "Unlicense",
    "Zlib",
}
NOTICE_FILE_PATTERN = re.compile(r"licen[cs]e|unlicense|copying|copyright|notice", re.IGNORECASE)

# These crates omit their MIT notice from the package.
JIEBA_COPYRIGHT = "Copyright (c) 2018 messense\nCopyright (c) 2012-2017 Sun Junyi (jieba and its dictionary)"
MIT_COPYRIGHT_NOTICES = {"jieba-rs": JIEBA_COPYRIGHT, "jieba-macros": JIEBA_COPYRIGHT}


def run_cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], cwd=PROJECT_DIR, encoding="utf-8")


def list_dependencies(target: str) -> list[dict[str, Any]]:
    """Returns Cargo's metadata for each third-party crate that mr-core or a job needs."""
    packages = json.loads(run_cargo("metadata", "--format-version=1", f"--filter-platform={target}"))["packages"]
    package_options = [f"--package={crate['name']}" for crate in packages if not crate["source"] and crate["publish"] != []]
    # Unlike the metadata, the tree omits what only tests or unused features need.
    tree = run_cargo("tree", *package_options, "--edges=normal", "--prefix=none", f"--target={target}")
    used_crates = {tuple(line.split()[:2]) for line in tree.splitlines()}
    return [crate for crate in packages if crate["source"] and (crate["name"], f"v{crate['version']}") in used_crates]


def read_notices(crate: dict[str, Any]) -> list[str]:
    licence = crate["license"] or "no licence"
    if not set(re.findall(r"[\w.+-]+", licence)) - {"OR", "AND", "WITH"} <= ACCEPTED_LICENCES:
        sys.exit(f"{crate['name']} is under {licence}, which is not on the accepted list")
    # The whole directory, for bundled code such as zstd's.
    paths = sorted(Path(crate["manifest_path"]).parent.rglob("*"))
    if files := [path for path in paths if NOTICE_FILE_PATTERN.match(path.name) and path.is_file() and path.suffix != ".rs"]:
        return [path.read_text("utf-8", "replace") for path in files]
    if "Apache-2.0" in re.split(" OR |/", licence):
        return [(PROJECT_DIR / "LICENSE-APACHE").read_text("utf-8")]
    if crate["name"] in MIT_COPYRIGHT_NOTICES:
        return [re.sub("Copyright.*", MIT_COPYRIGHT_NOTICES[crate["name"]], (PROJECT_DIR / "LICENSE-MIT").read_text("utf-8"))]
    sys.exit(f"{crate['name']} has no licence file")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", help="such as x86_64-unknown-linux-gnu")
    crates_by_notice = defaultdict(list)
    print("The binaries are built with these crates. Their notices follow, each once.")
    print("zstd's C code offers a choice of the BSD licence and the GPL. We use it under the BSD licence.\n")
    for crate in list_dependencies(parser.parse_args().target):
        print(f"{crate['name']} {crate['version']}: {crate['license']}")
        for notice in {text.strip(): None for text in read_notices(crate)}:
            crates_by_notice[notice].append(crate["name"])
    for notice, names in crates_by_notice.items():
        print(f"\n{'=' * 78}\n{', '.join(names)}\n{'=' * 78}\n\n{notice}")


if __name__ == "__main__":
    main()
