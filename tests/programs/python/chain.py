import time


def func_c():
    print("Function C")
    time.sleep(0.1)


def func_b():
    print("Function B")
    time.sleep(0.1)
    func_c()


def func_a():
    print("Function A")
    time.sleep(0.1)
    func_b()


start = time.monotonic_ns()
func_a()
print(time.monotonic_ns() - start)
