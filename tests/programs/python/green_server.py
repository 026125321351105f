# Two greenlets run for good, and mostly wait in gevent's hub.
import gevent


def left():
    while True:
        gevent.sleep(0.01)
        left_step()


def right():
    while True:
        gevent.sleep(0.01)
        right_step()


def left_step():
    pass


def right_step():
    pass


greenlets = [gevent.spawn(left), gevent.spawn(right)]
gevent.sleep(0.03)
print("ready", flush=True)
gevent.joinall(greenlets)
