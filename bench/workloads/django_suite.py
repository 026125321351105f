"""A small Django project with its test suite: models, forms, templates, views and the test client."""
import sys

import django
from django.conf import settings

settings.configure(
    ROOT_URLCONF=__name__, SECRET_KEY="none", USE_TZ=True,
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions"],
    MIDDLEWARE=["django.contrib.sessions.middleware.SessionMiddleware",
                "django.middleware.common.CommonMiddleware",
                "django.contrib.auth.middleware.AuthenticationMiddleware"],
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}])
django.setup()

from django import forms, http, template, test, urls  # noqa: E402
from django.contrib.auth.models import Group, User  # noqa: E402
from django.db.models import Count  # noqa: E402
from django.test.runner import DiscoverRunner  # noqa: E402

PAGE = template.Template("""{{ form.as_p }}{% for user in users %}
    <a href="{% url 'user' user.pk %}">{{ user.username|title }}</a> {{ user.date_joined|date }}
    {% for group in user.groups.all %}{{ group.name }}{% endfor %}{% endfor %}""")


class UserForm(forms.ModelForm):
    class Meta:
        model = User
        fields = "username", "email", "groups"


def listing(request):
    form = UserForm(request.POST or None)
    if form.is_valid():
        return http.HttpResponseRedirect(urls.reverse("user", args=[form.save().pk]))
    users = User.objects.prefetch_related("groups")
    return http.HttpResponse(PAGE.render(template.Context({"form": form, "users": users})))


def detail(request, number):
    return http.JsonResponse(User.objects.values("username", "email").get(pk=number))


urlpatterns = [urls.path("", listing), urls.path("<int:number>", detail, name="user")]


class Users(test.TestCase):
    def setUp(self):
        self.group = Group.objects.create(name="staff")
        for number in range(10):
            User.objects.create_user(f"user{number}", password="word").groups.add(self.group)

    def check_listing(self):
        self.assertTrue(self.client.login(username="user1", password="word"))
        self.assertContains(self.client.get("/"), "User9")

    def check_creation(self):
        answer = self.client.post("/", {"username": "new", "groups": [self.group.pk]}, follow=True)
        self.assertEqual(answer.json()["username"], "new")

    def check_refusal(self):
        self.assertContains(self.client.post("/", {"username": "user1"}), "already exists")

    def check_counting(self):
        self.assertEqual(Group.objects.annotate(size=Count("user")).get().size, 10)


for turn in range(15):
    for name in "listing", "creation", "refusal", "counting":
        setattr(Users, f"test_{name}_{turn}", getattr(Users, f"check_{name}"))

runner = DiscoverRunner(verbosity=0)
runner.setup_test_environment()
runner.setup_databases()
sys.exit(not runner.run_suite(runner.test_loader.loadTestsFromTestCase(Users)).wasSuccessful())
