// Throws through frames with destructors, as often as its input has bytes.
#include <cstdio>
#include <stdexcept>

namespace
{

volatile int cleaned;

struct Guard {
    ~Guard()
    {
        if (cleaned % 2)
            cleaned = cleaned + 2;
        cleaned = cleaned + 1;
    }
};

__attribute__((noinline)) void check(int byte)
{
    Guard guard;
    if (byte % 2)
        throw std::runtime_error("odd");
}

} // namespace

int main(int argc, char **argv)
{
    int caught = 0;
    std::FILE *input = argc > 1 ? std::fopen(argv[1], "r") : stdin;
    for (int byte; (byte = std::fgetc(input)) != EOF;) {
        try {
            Guard guard;
            check(byte);
        } catch (const std::exception &) {
            caught++;
        }
    }
    return caught;
}
