"""Ordinary work for modules of the standard library. It prints the CPU time of each function."""
import copy
import fractions
import html.parser
import pprint
import time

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


for function in (printing, adding, parsing, copying):
    start = time.process_time()
    function()
    print(f"{function.__name__} {(time.process_time() - start) * 1000:.1f} ms")
