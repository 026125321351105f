import settings

TOKEN = "HIDDEN at the top level"


def main():
    settings.connect()  # SHOWN
    settings.HOOKS["ready"]()
    settings.Database.open()
    settings.last_function()
    settings.Last().method()


main()
