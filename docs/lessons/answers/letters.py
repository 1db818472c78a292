import sys

for line in sys.stdin:
    for word in line.split():
        print("".join(sorted(word)), word, sep="\t")
