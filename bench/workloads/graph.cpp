// Shortest paths and reports, with the standard library's containers, streams and virtual calls.
// build: -O2 -g
#include <iostream>
#include <map>
#include <memory>
#include <queue>
#include <random>
#include <sstream>
#include <unordered_map>
#include <vector>

struct Road {
    std::string to;
    explicit Road(std::string to) : to(std::move(to)) {}
    virtual ~Road() = default;
    virtual long cost(long so_far) const = 0;
};
struct Lane : Road {
    using Road::Road;
    long cost(long so_far) const override { return so_far + 7 + to.size(); }
};
struct Ferry : Road {
    using Road::Road;
    long cost(long so_far) const override { return (so_far / 10 + 2) * 10; }
};

static std::string town(unsigned number)
{
    std::ostringstream name;
    name << "town-" << number % 4000;
    return name.str();
}

int main()
{
    std::mt19937 random(1);
    std::unordered_map<std::string, std::vector<std::unique_ptr<Road>>> roads;
    for (int i = 0; i < 24000; i++) {
        auto to = town(random());
        roads[town(random())].emplace_back(i % 4 ? static_cast<Road *>(new Lane(to)) : new Ferry(to));
    }
    long total = 0;
    for (int start = 0; start < 80; start++) {
        std::map<std::string, long> best;
        std::priority_queue<std::pair<long, std::string>> next;
        for (next.emplace(0, town(start)); !next.empty();) {
            auto [cost, here] = next.top();
            next.pop();
            if (best.emplace(here, -cost).second)
                for (const auto &road : roads[here])
                    next.emplace(-road->cost(-cost), road->to);
        }
        for (const auto &reached : best)
            total += reached.second;
    }
    std::cout << total << '\n';
}
