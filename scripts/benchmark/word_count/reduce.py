#!/usr/bin/env python3
import sys

current_word, total = None, 0
for line in sys.stdin:
    word, count = line.split("\t")
    if word != current_word:
        if current_word is not None:
            sys.stdout.write(f"{current_word}\t{total}\n")
        current_word, total = word, 0
    total += int(count)
if current_word is not None:
    sys.stdout.write(f"{current_word}\t{total}\n")
