"""Generates random `fs` commands, valid and invalid, for the current state of a file system.

It avoids the cases in which mr-hadoop deliberately differs from FsShell. docs/fs-shell.md lists them.
"""

import random
import re
from collections.abc import Callable
from pathlib import Path, PurePosixPath

# Hadoop orders these differently as URIs, as UTF-16 and as signed bytes.
FILE_NAMES = [
    "a",
    "b",
    "c",
    "a.txt",
    "a-b",
    "a b",
    "a!",
    "a#1",
    "50%",
    "B",
    "_SUCCESS",
    ".hidden",
    "é",
    "中",
    "ｚ",
    "😀",
    "[x]",
]
GLOBS = ["*", "*", "?", "a*", "*.txt", "[a-c]", "[^a]*", "[!b]", "{a,b}", "{a*,c}", "{b,a/*}", "*/*", "*/a", "none*"]
# Every mode retains the owner's access, because the test cluster's user is a superuser and the local one may not be.
MODES = ["755", "700", "0750", "1777", "g+w", "o-rx", "go=r", "+x", "a+X", "+t", "g-r,o+w", "ug+rwx", "75", "u+q"]
INVALID_COMMANDS = [
    ["-frobnicate"],
    ["ls"],
    ["-ls", "-z"],
    ["-rm", "-rf", "a"],
    ["-rm"],
    ["-rm", "-r", ""],
    ["-mkdir", "-p"],
    ["-mv", "a"],
    ["-tail", "a", "b"],
    ["-test", "a"],
    ["-test", "-e", "-d", "a"],
    ["-chmod", "755"],
]

# The fixtures that compare_with_fs_shell.py creates, and one missing file.
LOCAL_FILES = ["empty", "small", "2k", "long", "small.gz", "long.bz2", "records.seq"]
LOCAL_SOURCES = [*LOCAL_FILES, "tree", "tree/", "tree/sub", "./tree/../small", "missing"]
LOCAL_TARGETS = ["got", "got/", "got/x", "got/y", "got/x/y", "got/new/", "got/none/z"]


class CommandGenerator:
    def __init__(self, seed: int, root: Path, directories: list[PurePosixPath], uri: str) -> None:
        """`root` holds the emulated HDFS. Commands stay within `directories`, the first of which is the home."""
        self.random = random.Random(seed)
        self.root = root
        self.directories = directories
        self.uri = uri

    def generate_command(self) -> list[str]:
        choose, flags = self.random.choice, self.choose_flags
        source, sources, target = self.choose_source, self.choose_sources, self.choose_target
        weighted_generators: list[tuple[int, Callable[[], list[str]]]] = [
            (5, lambda: ["-mkdir", *flags("-p"), target(), *self.generate_operands(target, 0)]),
            (2, lambda: ["-touchz", *self.generate_operands(target, 1)]),
            (8, lambda: [choose(["-put", "-copyFromLocal"]), *flags("-f"), *self.choose_local_sources(), target()]),
            (1, lambda: ["-put", *flags("-f"), choose(LOCAL_FILES)]),
            (1, lambda: ["-put", *flags("-f"), "-", target()]),
            (3, lambda: [choose(["-get", "-copyToLocal"]), *flags("-f"), *sources(), choose(LOCAL_TARGETS)]),
            (2, lambda: ["-getmerge", *flags("-nl", "-skip-empty-file"), self.choose_path(), choose(LOCAL_TARGETS)]),
            (4, lambda: ["-cp", *flags("-f"), *sources(), target()]),
            (4, lambda: ["-mv", source(), target()]),
            (1, lambda: ["-mv", self.choose_glob(), target()]),
            (3, lambda: ["-rm", *flags("-r", "-R", "-f", "-skipTrash"), source()]),
            (1, lambda: ["-rmr", *flags("-skipTrash"), source()]),
            (7, lambda: ["-ls", *flags("-h", "-R", "-C", "-d", "-S", "-r"), *self.generate_operands(source, 0)]),
            (3, lambda: ["-du", *flags("-s", "-h", "-v"), *self.generate_operands(source, 0)]),
            (2, lambda: ["-cat", *sources()]),
            (2, lambda: ["-text", *sources()]),
            (2, lambda: ["-tail", self.choose_path()]),
            (3, lambda: ["-test", choose(["-d", "-e", "-f", "-s", "-z"]), source()]),
            (3, lambda: ["-chmod", *flags("-R"), choose(MODES), *sources()]),
            (1, lambda: choose(INVALID_COMMANDS)),
        ]
        weights = [weight for weight, _ in weighted_generators]
        [(_, generate)] = self.random.choices(weighted_generators, weights)
        return generate()

    def generate_operands(self, generate: Callable[[], str], min_count: int) -> list[str]:
        return [generate() for _ in range(self.random.choice([min_count, 1, 1, 2]))]

    def choose_flags(self, *flags: str) -> list[str]:
        return [flag for flag in flags if self.random.random() < 1 / (len(flags) / 2 + 1)]

    def choose_local_sources(self) -> list[str]:
        return self.generate_operands(lambda: self.random.choice(LOCAL_SOURCES), 1)

    def choose_sources(self) -> list[str]:
        return self.generate_operands(self.choose_source, 1)

    def choose_source(self) -> str:
        return self.choose_glob() if self.random.random() < 0.25 else self.choose_path()

    def choose_path(self) -> str:
        """Returns a path without wildcards that usually exists."""
        paths = self.list_paths()
        use_existing_path = paths and self.random.random() < 0.85
        return self.format_path(self.random.choice(paths) if use_existing_path else self.choose_new_path())

    def choose_target(self) -> str:
        match self.random.randrange(10):
            case 0:
                return self.choose_source()
            case 1 | 2 | 3:
                return self.format_path(self.choose_directory())
            case _:
                return self.format_path(self.choose_new_path())

    def choose_glob(self) -> str:
        return self.format_path(self.choose_directory()).rstrip("/") + "/" + self.random.choice(GLOBS)

    def choose_new_path(self) -> PurePosixPath:
        """Returns a path that is usually new. Its parent may be missing, or a file."""
        allow_file_parent = self.random.random() < 0.1
        parent = self.random.choice(self.directories + self.list_paths()) if allow_file_parent else self.choose_directory()
        return parent.joinpath(*self.random.choices(FILE_NAMES, k=self.random.choice([1, 1, 1, 1, 1, 2])))

    def choose_directory(self) -> PurePosixPath:
        subdirectories = [path for path in self.list_paths() if self.to_local_path(path).is_dir()]
        return self.random.choice(self.directories + subdirectories)

    def list_paths(self) -> list[PurePosixPath]:
        local_paths = [path for directory in self.directories for path in self.to_local_path(directory).rglob("*")]
        return sorted("/" / PurePosixPath(path.relative_to(self.root)) for path in local_paths)

    def to_local_path(self, path: PurePosixPath) -> Path:
        return self.root / path.relative_to("/")

    def format_path(self, path: PurePosixPath) -> str:
        relative_path = path.relative_to(self.directories[0], walk_up=True)
        path_variants = [f"{path}", f"{relative_path}"] * 4
        path_variants += [
            f"{self.uri}{path}",
            f"hdfs://{path}",
            f"./{relative_path}",
            f"{path}/",
            f"{path.parent}//{path.name}",
        ]
        # Hadoop parses `//NAME` as an authority.
        text = self.random.choice([variant for variant in path_variants if not variant.startswith("//")])
        return re.sub(r"([][])", r"\\\1", text)
