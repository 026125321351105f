# Code objects die, and their addresses are used again.
# expect: made_0 100
# expect: made_1 100
# expect: made_2 100
import gc
import weakref

references = []
for number in range(300):
    scope = {}
    exec(f"def made_{number % 3}(): pass\nmade_{number % 3}()", scope)
    references.append(weakref.ref(scope[f"made_{number % 3}"].__code__))
    scope.clear()
gc.collect()  # The free-threaded build frees code only here.
print(sum(reference() is not None for reference in references))
