# Prints what a program can see of its surroundings, and runs profilers of its own.
# expect: target 12
# expect: after 4
import os
import sys

print(__name__, sys.modules["__main__"].__dict__ is globals(), sys.argv[1:], sys._getframe().f_back)
print(sorted(sys.modules), sys.getprofile(), sys.gettrace())
print(sorted(key for key in os.environ if key.startswith(("CALLTIME", "PYTHON", "LD_"))))


def target():
    return len("")


def after():
    __import__("time").sleep(0.00001)


def observe(install):
    events = []

    def observer(frame, event, argument):
        events.append((frame.f_code.co_name, event))
        return observer

    install(observer)
    target()
    seen = sys.getprofile() is observer, sys.gettrace() is observer
    install(None)
    target()
    print(events, seen)
    after()


def use_cprofile():
    import cProfile
    with cProfile.Profile() as profile:
        for _ in range(6):
            target()
    print([entry.callcount for entry in profile.getstats() if entry.code is target.__code__])
    after()


observe(sys.setprofile)
observe(sys.settrace)
use_cprofile()
thread = __import__("threading").Thread(target=observe, args=[sys.setprofile])
thread.start()
thread.join()
