"""Functions whose events cost more than their work."""


def numbers(count):
    for i in range(count):
        yield i


def generator():
    return sum(numbers(2_000_000))


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def recursion():
    return fib(28)


def methods():
    words, seen = "the quick brown fox jumps over the lazy dog".split(), {}
    for _ in range(50_000):
        for word in words:
            seen[word] = seen.get(word.upper(), 0) + len(word)


def sorting():
    values = [i * 7919 % 100_003 for i in range(50_000)]
    for _ in range(10):
        sorted(values)
