# Makes each kind of call often enough for Python to specialise it, or to run it in place.
# expect: Table.__getitem__ 3000
# expect: Table.__init__ 3000
# expect: Table.size 3000
# expect: Table.__getattribute__ 6000
# expect: count_up 3000
# expect: oct 3000
# expect: divmod 3000
# expect: round 3000
# expect: int.conjugate 6000
# expect: bytearray.extend 9000
# expect: bytes.center 3000
# expect: bytes.splitlines 3000
# expect: float.fromhex 3000
# expect: math.erf 3000
# expect: binascii.crc32 3000
# expect: array.array.extend 3000
# expect: _bz2.BZ2Compressor.compress 3000
import _bz2
import array
import binascii
import math
import pickle


class Table:
    def __init__(self):
        pass

    def __getitem__(self, key):
        return key

    def __getattribute__(self, name):
        return object.__getattribute__(self, name)

    @property
    def size(self):
        return 0


def count_up():
    yield 1
    yield 2


def known_to_python(items):
    items.append(isinstance(items, list))
    return len(items)


def main():
    buffer, numbers, compressor = bytearray(), array.array("b"), _bz2.BZ2Compressor()
    extend = buffer.extend
    for i in range(3000):
        table = Table()
        table[i], table.size, table.__class__
        for _ in count_up():
            pass
        oct(i), divmod(i, 7), round(i, ndigits=1), math.erf(i), binascii.crc32(b"")
        i.conjugate(), int.conjugate(i), b"".center(3), b"".splitlines(keepends=True)
        buffer.extend(b""), extend(b""), bytearray.extend.__get__(buffer)(b"")
        float.fromhex("1"), bytes.maketrans(b"", b""), numbers.extend(()), compressor.compress(b"")
        known_to_python([])
    # Python decides this by the address of a C function, and hashes one by it too.
    try:
        pickle.dumps(iter(memoryview(b"")))
    except TypeError as error:
        print(error)
    print({extend: "found"}[buffer.extend])


main()
