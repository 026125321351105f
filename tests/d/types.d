typedef enum { RED, GREEN = 5, BLUE } colour_t;
typedef struct node {
    char tag;
    struct node *next;
    unsigned low : 3, : 2;
    int high : 5;
    union { short halves[2]; uint32_t whole; };
    void (*callback)(int, ...);
} node_t;
node_t nodes[BLUE - 4];

inline int TWICE[int x] = 2 * x;
inline string GREETING = "hello";
struct view { int tag; string name; };
translator struct view < node_t *N > { tag = N->tag + 1; name = GREETING; };

BEGIN
{
    printf("%d %d %d %d\n", sizeof(node_t), offsetof(node_t, next), offsetof(node_t, whole), BLUE);
    nodes[0].next = &nodes[1];
    p = nodes[0].next;
    p->low = 15;
    p->high = -3;
    p->whole = 0x00020001;
    p->tag = 'a';
    printf("%d %d %d %d\n", nodes[1].low, nodes[1].high, p->halves[1], p - nodes);
    q = (int *)alloca(3 * sizeof(int));
    *(q + 1) = 7;
    q[2] = TWICE[TWICE[q[1]]];
    q++;
    printf("%d %d %d\n", q[-1], *q, q[1]);
    this->view = xlate <struct view> (p);
    printf("%c %s %c\n", this->view.tag, this->view.name, xlate <struct view *> (p)->tag);
    printf("%d %s\n", curpsinfo->pr_pid == pid, curpsinfo->pr_fname);
    exit(0);
}
/* expect:
32 8 20 6
7 -3 2 1
0 7 28
b hello b
1 dtrace
*/
