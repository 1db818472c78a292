"""Real words and real text, from Debian's packages and from the crates that the project builds."""

import gzip
import json
import re
import subprocess
import tempfile
from pathlib import Path

WORD_LISTS = {
    "english": ("wamerican-insane", "usr/share/dict/american-english-insane"),
    "polish": ("wpolish", "usr/share/dict/polish"),
    "chinese": ("python3-jieba", "usr/lib/python3/dist-packages/jieba/dict.txt"),
}


class Corpus:
    """Reads a package's file where it is installed, or else extracts the package in `cache`."""

    def __init__(self, cache: Path) -> None:
        self.cache = cache

    def read_words(self, language: str) -> list[str]:
        """The words of a dictionary, each once."""
        lines = self._read_package_file(*WORD_LISTS[language]).decode().splitlines()
        return list(dict.fromkeys(line.split()[0] for line in lines if line.strip()))

    def read_english_lines(self) -> list[str]:
        """Webster's dictionary as GCIDE has it: indented prose, without the few lines in a legacy encoding."""
        text = gzip.decompress(self._read_package_file("dict-gcide", "usr/share/dictd/gcide.dict.dz")).decode("latin1")
        return [line for line in text.split("\n") if line.strip() and line.isascii() and line.isprintable()]

    def read_chinese_lines(self) -> list[str]:
        """Poems, sayings and manuals, without the lines that GBK cannot encode."""
        text = self._read_package_file("fortunes-zh", "usr/share/games/fortunes/chinese").decode()
        lines = (line.strip() for line in re.sub(r"\x1b\[[0-9;]*m", "", text).split("\n"))
        return [line for line in lines if not line.isascii() and line.encode("gbk", "ignore").decode("gbk") == line]

    def read_source_files(self) -> list[list[str]]:
        """The lines of our dependencies' Rust files, as the peers can split them: ASCII, with spaces for tabs."""
        command = ["cargo", "metadata", "--locked", "--format-version=1", "--filter-platform=host-tuple"]
        packages = json.loads(subprocess.check_output(command, cwd=Path(__file__).parent))["packages"]
        crate_directories = sorted(Path(package["manifest_path"]).parent for package in packages if package["source"])
        paths = [path for crate in crate_directories for path in sorted(crate.rglob("*.rs"))]
        # Larger files are generated tables.
        texts = [path.read_text("latin1").expandtabs(4) for path in paths if 0 < path.stat().st_size < 200_000]
        return [[line for line in text.split("\n") if line.isascii() and line.isprintable()] for text in texts]

    def _read_package_file(self, package: str, path: str) -> bytes:
        if (installed_path := Path("/", path)).exists():
            return installed_path.read_bytes()
        extracted_directory = self.cache / package
        if not extracted_directory.exists():
            self.cache.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.cache) as directory:
                download_process = subprocess.run(
                    ["apt-get", "download", package], cwd=directory, capture_output=True, text=True, check=False
                )
                if download_process.returncode:
                    raise SystemExit(f"bench: cannot fetch {package} (try apt-get update): {download_process.stderr.strip()}")
                subprocess.run(
                    ["dpkg-deb", "--extract", *Path(directory).glob("*.deb"), f"{directory}/files"], check=True
                )
                Path(directory, "files").rename(extracted_directory)
        return (extracted_directory / path).read_bytes()
