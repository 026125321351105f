#include <algorithm>
#include <vector>

namespace geometry
{
struct Box {
    long width, height;
    long area() const
    {
        return width * height; /* @area */
    }
    bool operator<(const Box &other) const
    {
        return area() < other.area();
    }
};

__attribute__((noinline)) long largest(const std::vector<Box> &boxes)
{
    return std::max_element(boxes.begin(), boxes.end())->area(); /* @largest */
}
} // namespace geometry

int main(int argc, char **)
{
    std::vector<geometry::Box> boxes(argc + 100, {3, argc});
    auto measure = [&]() __attribute__((noinline))
    {
        return geometry::largest(boxes) + argc; /* @lambda */
    };
    return measure() == 0;
}
