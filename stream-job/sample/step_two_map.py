#!/usr/bin/env python3
"""Turns `word--file` and its count into `word` and `file--count`."""

import sys

for line in sys.stdin:
    key, count = line.rstrip("\n").split("\t")
    word, file = key.rsplit("--", 1)
    print(f"{word}\t{file}--{count}")
