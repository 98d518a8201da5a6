// T throws and catches, and then crashes. V and W each let another exception escape.
#include <cstdio>
#include <stdexcept>
#include <vector>

// NOLINTBEGIN: the errors are what it is for
static int *volatile nowhere;
static volatile int sink;

__attribute__((noinline)) static void thrower(int depth)
{
    std::vector<int> to_clean_up(3);
    if (!depth)
        throw std::runtime_error("too deep");
    thrower(depth - 1);
    sink = to_clean_up[1];
}

__attribute__((noinline)) void crash()
{
    *nowhere = 1;
}

__attribute__((noinline)) void catcher()
{
    try {
        thrower(3);
    } catch (const std::exception &) {
        sink = 2;
    }
    crash();
    sink = 3;
}

int main()
{
    int letter = std::getchar();
    if (letter == 'T')
        catcher();
    if (letter == 'V')
        thrower(std::getchar() & 3);
    if (letter == 'W')
        sink = std::vector<int>(1).at(static_cast<size_t>(letter));
}
// NOLINTEND
