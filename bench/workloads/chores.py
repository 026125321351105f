"""Everyday work that had no part in the calibration."""
import collections
import difflib
import io
import ipaddress
import logging
import tokenize
import urllib.parse


def queens(size=9, placed=()):
    return 1 if len(placed) == size else sum(
        queens(size, placed + (column,)) for column in range(size)
        if all(column != other and abs(column - other) != len(placed) - row
               for row, other in enumerate(placed)))


def searching():
    return queens()


def logs():
    logger = logging.Logger("chores")
    logger.addHandler(logging.StreamHandler(io.StringIO()))
    for number in range(12_000):
        logger.info("step %d", number)


def addresses():
    for number in range(12_000):
        urllib.parse.urlsplit(f"//{ipaddress.ip_address(number)}/a?b={number}").hostname


def matching():
    words = [f"{number * 7919 % 9973:b}" for number in range(2500)]
    for word in words[:3]:
        difflib.get_close_matches(word, words, cutoff=0.9)


def tokens():
    lines = io.StringIO("total = first(1, 'two') + [3.0][0]  # sum\n" * 4000)
    collections.Counter(token.type for token in tokenize.generate_tokens(lines.readline))
