"""A two-step mrjob job with a combiner and a counter. Its first mapper outlasts the delay of the progress bar."""

import time
from collections.abc import Iterator

from mrjob.job import MRJob
from mrjob.step import MRStep


class MostUsedWord(MRJob):
    def steps(self) -> list[MRStep]:
        return [
            MRStep(mapper_init=self.delay_mapper, mapper=self.split_line, combiner=self.sum_counts, reducer=self.emit_total_and_word),
            MRStep(reducer=self.find_maximum),
        ]

    def delay_mapper(self) -> None:
        time.sleep(1)

    def split_line(self, _key: None, line: str) -> Iterator[tuple[str, int]]:
        self.increment_counter("Sample", "Lines")
        for word in line.split():
            yield word, 1

    def sum_counts(self, word: str, counts: Iterator[int]) -> Iterator[tuple[str, int]]:
        yield word, sum(counts)

    def emit_total_and_word(self, word: str, counts: Iterator[int]) -> Iterator[tuple[None, tuple[int, str]]]:
        yield None, (sum(counts), word)

    def find_maximum(self, _key: None, totals: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        yield max(totals)


if __name__ == "__main__":
    MostUsedWord.run()
