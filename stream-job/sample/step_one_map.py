#!/usr/bin/env python3
"""Writes `word--file` and 1 for each word."""

import os
import sys

file = os.path.basename(os.environ["mapreduce_map_input_file"])
for line in sys.stdin:
    for word in line.split():
        print(f"{word}--{file}\t1")
