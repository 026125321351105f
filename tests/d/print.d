enum state { OPEN = 2, SHUT };
typedef struct { short x; } point_t;
struct shop {
    enum state state, other;
    char name[8], raw[2];
    unsigned int lit : 3, wide : 9;
    point_t corners[2];
    union { long grid[2][1]; };
    struct shop *next;
    double price;
} shop;

BEGIN
{
    shop.state = SHUT;
    shop.name = "tea";
    shop.raw[0] = 27;
    shop.raw[1] = 'a';
    shop.lit = 5;
    shop.wide = 300;
    shop.corners[1].x = -1;
    shop.grid[1][0] = 16;
    print(shop);
    print(10);
    print("text");
    print((void *)0);
    exit(0);
}

/* expect:
struct shop {
    enum state state = SHUT
    enum state other = 0
    char [8] name = [ "tea" ]
    char [2] raw = [ '\033', 'a' ]
    unsigned int lit :3 = 0x5
    unsigned int wide :9 = 0x12c
    point_t [2] corners = [
        point_t {
            short x = 0
        },
        point_t {
            short x = 0xffff
        }
    ]
    union {
        long [1] [2] grid = [ [ 0 ], [ 0x10 ] ]
    }
    struct shop *next = 0
    double price = +0.0000000e+00
}
int 0xa
string "text"
void * 0
*/
