"""Ordinary work for modules of the standard library."""
import copy
import fractions
import html.parser
import pprint

RECORDS = [{"a": i, "b": [str(j) for j in range(8)], "c": (i, 2.5)} for i in range(2500)]


def printing():
    pprint.pformat(RECORDS)


def adding():
    for i in range(1, 25_000):
        fractions.Fraction(i, 7) + fractions.Fraction(3, i)


def parsing():
    html.parser.HTMLParser().feed('<a href="x" b=c>text &amp; more</a>' * 10_000)


def copying():
    for _ in range(4):
        copy.deepcopy(RECORDS)
