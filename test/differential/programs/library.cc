// Instantiates and runs much of the C++ standard library, the same way on every run.
#include <algorithm>
#include <cstdio>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <regex>
#include <string_view>
#include <unordered_map>

struct Entry {
  std::string name;
  std::vector<int> pages;
  double weight;
};

struct Index {
  virtual ~Index() = default;
  virtual std::optional<Entry> find(std::string_view name) const = 0;
};

struct SortedIndex : Index {
  std::map<std::string, std::shared_ptr<Entry>, std::less<>> entries;
  std::optional<Entry> find(std::string_view name) const override {
    auto found = entries.find(name);
    return found == entries.end() ? std::nullopt : std::optional(*found->second);
  }
};

int main() {
  const std::string text = "pear:12,7 apple:3 a_name_too_long_to_be_stored_in_place:40,2,9 fig:1 pear:5";
  const std::regex pattern(R"(([a-z_]+):((?:\d+,?)+))");
  auto index = std::make_unique<SortedIndex>();
  std::unordered_map<std::string, int> seen;
  std::deque<Entry> queue;
  for (std::sregex_iterator match(text.begin(), text.end(), pattern), end; match != end; ++match) {
    Entry entry{(*match)[1], {}, match->length() / 4.0};
    for (char digit : match->str(2)) entry.pages.insert(entry.pages.begin(), digit * 37 % 11);
    std::sort(entry.pages.begin(), entry.pages.end(), std::greater<>());
    seen[entry.name]++;
    queue.push_front(entry);
    index->entries[entry.name] = std::make_shared<Entry>(std::move(entry));
  }
  std::stable_sort(queue.begin(), queue.end(), [](auto &a, auto &b) { return a.weight < b.weight; });
  std::function<void(const Entry &)> print = [&](const Entry &entry) {
    std::printf("%s %d %zu\n", entry.name.c_str(), seen.at(entry.name), index->find(entry.name)->pages.size());
  };
  std::for_each(queue.begin(), queue.end(), print);
}
