import gc


def inner():
    return 1


def outer():
    inner()
    return gc.collect(1)


outer()
