// C++: constructors before main, threads, and exceptions that cross them or end the program.
#include <future>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>

namespace
{
struct Farewell {
    ~Farewell()
    {
        std::cout << "destroyed" << std::endl;
    }
} farewell;

int parse(const std::string &word)
{
    return word == "throw" ? throw std::runtime_error(word) : std::stoi(word);
}
} // namespace

int main() // NOLINT(bugprone-exception-escape)
{
    std::map<int, int> counts;
    for (std::string word; std::cin >> word;) {
        try {
            std::cout << ++counts[std::async(std::launch::async, parse, word).get()] << std::endl;
        } catch (const std::invalid_argument &) {
            std::cout << "no number" << std::endl;
        }
    }
    return static_cast<int>(counts.size());
}
