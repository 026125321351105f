PASSWORD = "HIDDEN global"
HOSTS = [host for host in ["HIDDEN in a comprehension"]]
HOOKS = dict(ready=lambda: "SHOWN",
             token="HIDDEN after a lambda")


def connect():
    # SHOWN comment
    return len(PASSWORD), "SHOWN"


# HIDDEN comment between functions
def unused():
    return "HIDDEN in a function that never runs"


class Database(dict):
    KEY = "HIDDEN class attribute"

    @staticmethod  # SHOWN
    def open(
        name="SHOWN",
    ):
        return name


def last_function():
    return "SHOWN"


class Last:
    def method(self):
        return "SHOWN too"

    SECRET = "HIDDEN after a method"
