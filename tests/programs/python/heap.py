import gc

gc.collect()
kept = [[] for _ in range(200000)]


def collect():
    for _ in range(5):
        gc.collect()


collect()
