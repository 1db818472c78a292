#!/usr/bin/env python3
"""Lists each word's files. It sorts them, because Hadoop promises no order of a key's values."""

import sys
from itertools import groupby

records = (line.rstrip("\n").split("\t") for line in sys.stdin)
for word, group in groupby(records, key=lambda record: record[0]):
    postings = sorted((posting for _, posting in group), reverse=True)
    print(f"{word}\t{' '.join(postings)}")
