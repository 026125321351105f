# expect: late_function 2000
# expect: late.Type.method 2000
# expect: step 2000
import late


def step(function, subject):
    function(None)
    subject.method()


def work():
    function, subject = late.make_function(), late.make_type()()
    for _ in range(1000):
        step(function, subject)


work()
late.set_evaluator()
work()
