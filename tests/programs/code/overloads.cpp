// build: -O2
// expect: shapes::area(int) 3
// expect: shapes::area(double, double) 4
// expect: shapes::Box<long>::operator<(shapes::Box<long> const&) const 5
#include <cstdio>

namespace shapes
{
volatile int unit = 1;

[[gnu::noinline]] int area(int side)
{
    return side * side * unit;
}

[[gnu::noinline]] double area(double width, double height)
{
    return width * height * unit;
}

template <typename T> struct Box {
    T size;
    [[gnu::noipa]] bool operator<(const Box &other) const
    {
        return size < other.size;
    }
};
} // namespace shapes

int main(int count, char **)
{
    double sum = 0;
    for (int i = 0; i < 3; i++)
        sum += shapes::area(i + count);
    for (int i = 0; i < 4; i++)
        sum += shapes::area(i, count);
    for (long i = 0; i < 5; i++)
        sum += shapes::Box<long>{i} < shapes::Box<long>{count};
    std::printf("%g\n", sum);
}
