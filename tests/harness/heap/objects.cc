// C++'s forms of new and delete. The argument names an error to make.
#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

// NOLINTBEGIN(clang-analyzer-*): the errors are the point.

namespace
{

struct alignas(256) Aligned {
    char bytes[256];
};

volatile int sink;

template <class T> T *hidden(T *volatile pointer)
{
    return pointer;
}

void use_correctly()
{
    std::map<std::string, std::vector<int>> table;
    for (int i = 0; i < 200; i++)
        table[std::string(static_cast<size_t>(i % 40), 'a')].push_back(i);
    delete[] hidden(new std::string[7]);
    delete[] hidden(new Aligned[3]);
    ::operator delete(::operator new(100), 100);
    ::operator delete(::operator new(0));
    sink = hidden(new (std::nothrow) char[SIZE_MAX / 2 - (sink ? 1 : 0)]) != nullptr;
    try {
        throw std::runtime_error(std::string(100, 'x'));
    } catch (const std::exception &error) {
        sink = error.what()[99] == 0;
    }
}

} // namespace

int main(int argc, char **argv)
{
    const std::string error = argc > 1 ? argv[1] : "";
    std::thread other(use_correctly);
    other.join();
    if (error == "array")
        hidden(new int[5])[5] = 1;
    if (error == "aligned")
        sink = hidden(new Aligned)[1].bytes[0] == 0;
    if (error == "vector") {
        std::vector<int> numbers(4);
        const int *first = hidden(numbers.data());
        numbers.push_back(1);
        sink = first[1];
    }
}

// NOLINTEND(clang-analyzer-*)
