# A Django application in one file. `titles` makes a query for each book: the N+1 pattern.
import django
from django.conf import settings

settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], SECRET_KEY="none", DATABASES={
    "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:", "CONN_MAX_AGE": None}})
django.setup()

from django.core.wsgi import get_wsgi_application  # noqa: E402
from django.db import connection, models  # noqa: E402
from django.http import JsonResponse  # noqa: E402
from django.urls import path  # noqa: E402


class Author(models.Model):
    name = models.TextField()

    class Meta:
        app_label = "shop"


class Book(models.Model):
    title = models.TextField()
    author = models.ForeignKey(Author, models.CASCADE)

    class Meta:
        app_label = "shop"


def titles(request):
    found = {}
    for book in Book.objects.all():
        found[book.title] = book.author.name
    return JsonResponse(found)


def count(request):
    return JsonResponse({"books": Book.objects.count()})


with connection.schema_editor() as editor:
    editor.create_model(Author)
    editor.create_model(Book)
for number in range(100):
    Book.objects.create(title=f"book {number}", author=Author.objects.create(name=str(number)))

urlpatterns = [path("slow", titles), path("quick", count)]
application = get_wsgi_application()
