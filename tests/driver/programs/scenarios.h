// A program made of scenarios, so that many tests share one build. The first argument picks one.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

#define REQUIRE(condition) \
  if (!(condition)) printf("line %d: %s\n", __LINE__, #condition), exit(1)
#define OK(...) REQUIRE((__VA_ARGS__) == cudaSuccess)
#define SCENARIO(name)                        \
  void name();                                \
  auto name##_entry = scenarios[#name] = name; \
  void name()

std::map<std::string, void (*)()> scenarios;
bool fixed;

int main(int count, char** words) {
  fixed = count > 2;
  scenarios.at(words[1])();
}
