# expect: Outer.Inner.method 2
# expect: Outer.static 1
# expect: Outer.value 3
# expect: decorate.<locals>.wrapper 4
# expect: decorated 4
# expect: make.<locals>.<lambda> 5
# expect: größe 1
# expect: bytearray.zfill 6
# expect: float.fromhex 2
# expect: complex.__new__ 1
# expect: range.__new__ 2
# expect: math.erf 7
# expect: ascii 3
import functools
import math


class Outer:
    class Inner:
        def method(self):
            return 1

    @staticmethod
    def static():
        return 2

    @property
    def value(self):
        return 3


class Bytes(bytearray):
    pass


def decorate(function):
    @functools.wraps(function)
    def wrapper():
        return function()
    return wrapper


@decorate
def decorated():
    return 4


def make():
    return lambda: 5


def größe():
    return 6


def repeat(times, function, *arguments):
    for _ in range(times):
        function(*arguments)


repeat(2, Outer.Inner().method)
repeat(3, getattr, Outer(), "value")
repeat(4, decorated)
repeat(5, make())
repeat(2, Bytes().zfill, 1)
repeat(3, bytearray.zfill, bytearray(), 1)
repeat(2, float.fromhex, "1")
repeat(1, complex.__new__, complex)
repeat(2, range.__new__, range, 1)
repeat(7, math.erf, 1)
repeat(3, ascii, 1)
print(Outer.static(), größe(), bytearray().zfill(1))
