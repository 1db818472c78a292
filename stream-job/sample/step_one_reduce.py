#!/usr/bin/env python3
"""Adds up each key's counts. It serves as the combiner too."""

import sys
from itertools import groupby

records = (line.rstrip("\n").split("\t") for line in sys.stdin)
for key, group in groupby(records, key=lambda record: record[0]):
    print(f"{key}\t{sum(int(count) for _, count in group)}")
