"""Where the records of delimited text lie: a quick count, and a slow reader for odd quoting."""

import csv
import io
import mmap
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from farout.runtime.arrays import Ints
from farout.table.limits import LONGEST_LINE

Content = bytes | mmap.mmap

_BLOCK = 1 << 19


@dataclass(frozen=True)
class Records:
    """For each record, the line on which it starts (from 0) and its number of cells."""

    lines: Ints
    widths: Ints


def scan_records(content: Content, start: int, separator: str) -> Records:
    """Count the separators and line breaks outside quotes, 64 bytes to a word."""
    data = np.frombuffer(content, np.uint8)[start:]
    ends_record, separators_before = [np.empty(0, bool)], [np.zeros(1, np.int64)]
    in_quotes, separators = False, 0
    for offset in range(0, len(data), _BLOCK):
        block = data[offset : offset + _BLOCK]
        breaks = np.flatnonzero(block == ord("\n"))
        word, bit = breaks >> 6, (breaks & 63).astype(np.uint64)
        marks = _bits(block, separator)
        is_end = np.ones(len(breaks), bool)
        if in_quotes or content.find(b'"', start + offset, start + offset + _BLOCK) >= 0:
            quoted = _between_quotes(_bits(block, '"'), in_quotes)
            marks &= ~quoted
            is_end = (quoted[word] >> bit) & 1 == 0
            in_quotes = bool(quoted[-1] >> 63)
        running = separators + np.cumsum(np.bitwise_count(marks), dtype=np.int64)
        ends_record.append(is_end)
        separators_before.append((running[word] - np.bitwise_count(marks[word] >> bit))[is_end])
        separators = int(running[-1])
    if len(data) and (data[-1] != ord("\n") or in_quotes):
        ends_record.append(np.ones(1, bool))
        separators_before.append(np.array([separators]))
    last_lines = np.flatnonzero(np.concatenate(ends_record))
    lines = np.concatenate([[0], last_lines + 1])[:-1]
    return Records(lines, np.diff(np.concatenate(separators_before)).astype(np.int64) + 1)


def _bits(block: Ints, character: str) -> Ints:
    packed = np.zeros(-(-len(block) // 64) * 8, np.uint8)
    packed[: -(-len(block) // 8)] = np.packbits(block == ord(character), bitorder="little")
    return packed.view("<u8")


def _between_quotes(quotes: Ints, starts_inside: bool) -> Ints:
    """A bit for each byte that has an odd number of quotes at or before it."""
    for shift in (1, 2, 4, 8, 16, 32):
        quotes ^= quotes << shift
    flips = quotes >> 63
    inside_at_start = np.bitwise_xor.accumulate(flips) ^ flips ^ np.uint64(starts_inside)
    return quotes ^ -inside_at_start


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, only a line feed ends one."""
    return io.StringIO(text, newline="\n").readlines()


def read_records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each record with the line on which it starts, from 0. A quote inside a cell is just text."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    reader = csv.reader(map(_tamed, lines), delimiter=separator, skipinitialspace=True)
    line = 0
    for cells in reader:
        yield line, cells
        line = reader.line_num


def _tamed(line: str) -> str:
    """A quote in a comment opens no cell, and a stray carriage return ends no record."""
    if line.startswith(("# ", "##")) and line.count('"') % 2 and re.search(r'[,;\t|] *"', line):
        line = line.replace('"', "'")
    return line.rstrip("\r\n").replace("\r", " ") + "\n" if "\r" in line else line
