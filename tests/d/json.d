inline string show[string value] = value == NULL ? "-" : value;

BEGIN
{
    doc = " {\"id\": -1.5e3, \"tags\": [\"a\\\"]\", {\"on\": true}, [7, null]], \"id2\": {\"id\": 4} }";
    printf("%s %s %s\n", json(doc, "id"), json(doc, "id2.id"), json(doc, "id2"));
    printf("%s %s %s %s\n", json(doc, "tags[0]"), json(doc, "tags.1.on"), json(doc, "tags[2][1]"),
        json("[5, 6]", "[1]"));

    /* What is missing, malformed or cut short gives NULL. */
    printf("%s%s%s%s%s\n", show[json(doc, "i")], show[json(doc, "tags[3]")], show[json(doc, "id.x")],
        show[json(doc, "tags.x")], show[json(doc, "")]);
    printf("%s%s%s%s%s\n", show[json("{\"a\": 10", "a")], show[json("[0x1]", "0")],
        show[json("[\"\\q\", 1]", "1")], show[json("[[1, 2", "0")], show[json("7", "0")]);
    printf("%s\n", json("{\"a\": 1, \"b", "a"));
    exit(0);
}

/* expect:
-1.5e3 4 {"id": 4}
a\"] true null 6
-----
-----
1
*/
