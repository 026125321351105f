int table[4];
struct pair { int first; string second; } pairs[string];
self struct pair own;

BEGIN
/self->later == 0/
{
    self->later = 3;
    this->kept = "across clauses";
    names[1, "a"] = "one";
    names[2, "a"] = strjoin(names[1, "a"], " more");
    table[1] = 10;
    table[table[1] - 8] = 20;
    pairs["x"].first = 5;
    pairs["x"].second = "five";
    self->own = pairs["x"];
    pairs["x"] = 0;
    self->text = "set";
}

BEGIN
{
    printf("%s %d\n", this->kept, self->later);
    printf("%s %d %d\n", names[2, "a"], names[2, "b"] == NULL, names[2, "b"] == "");
    printf("%d %d %d\n", table[1], table[2], sizeof(table));
    printf("%d %s %d\n", self->own.first, self->own.second, pairs["x"].first);
    self->text[0] = 'g';
    printf("%s ", self->text);
    self->text = NULL;
    printf("%d\n", self->text == NULL);
    printf("%d %d %d\n", "abc" < "abd", "ab" < "abc", "b" >= "abc");
    exit(0);
}
/* expect:
across clauses 3
one more 1 1
10 20 16
5 five 0
get 1
1 1 1
*/
