# Instances of classes that are written in Python are counted, however they are made.
import abc
import collections
import copy
import enum
import gc
import pickle
import types


class Point:
    pass


class Slim:
    __slots__ = ()


class Failure(Exception):
    pass


class Shape(abc.ABC):
    pass


class Colour(enum.Enum):
    RED, GREEN = 1, 2


class Plain(type):
    pass


class Custom(metaclass=Plain):
    pass


Custom()
Pair = collections.namedtuple("Pair", "left right")
type("Instant", (), {})()


def build():
    for _ in range(100):
        pickle.loads(pickle.dumps(copy.copy(Point())))
        Slim(), Failure(), Shape(), Pair(1, 2), types.SimpleNamespace()


build()
for number in range(200):  # Classes die, and others take their addresses.
    type(f"Brief{number % 2}", (), {})()
    gc.collect(0)
    try:
        type("Broken", (), {"__slots__": 1})
    except TypeError:
        pass
gc.collect()
print([cls.__name__ for cls in object.__subclasses__() if cls.__name__.startswith("Brief")])
