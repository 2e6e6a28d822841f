// Keeps shapes that vary from compiling for ever. A kernel's numbers are literals at first. When the same text comes
// again with other numbers, those that differ become parameters.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <functional>
#include <map>
#include <pleat/cuda/codegen/launch.hpp>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

struct Variant {
  std::string source;
  std::vector<int64_t> numbers{};  // its last parameters
};

class Variants {
 public:
  Variant choose(const Launch& launch) {
    const Template text(launch);
    if (families_.size() >= most_families) *this = {};
    // Dividing by a parameter is slow, so the first few sets of divisors each have a family of their own.
    std::set<Numbers>& known = divisors_[text.hash];
    if (known.size() < own_divisors) known.insert(text.divisors);
    Family& family =
        families_[{text.hash, text.numbers.size(), known.contains(text.divisors) ? text.divisors : Numbers{}}];
    if (family.parameter.empty()) family = {text.numbers, std::vector<int>(text.numbers.size(), literal)};

    Variant variant{"", family.admit(text.numbers)};
    if (text.numbers == family.first || launch.parameters.size() + variant.numbers.size() > most_parameters) {
      return {launch.source(launch.plain_body())};
    }
    std::string body(text.pieces[0]);
    for (size_t i = 0; i < text.numbers.size(); ++i) {
      body +=
          family.parameter[i] == literal ? std::to_string(text.numbers[i]) : 'n' + std::to_string(family.parameter[i]);
      body += text.pieces[i + 1];
    }
    variant.source = launch.source(body, static_cast<int>(variant.numbers.size()));
    return variant;
  }

 private:
  using Numbers = std::vector<int64_t>;

  static constexpr int literal = -1;
  static constexpr size_t own_divisors = 4;
  static constexpr size_t most_families = 4096;
  static constexpr size_t most_parameters = 500;  // of 8 bytes, in the 4 KiB that a launch may have

  /// A kernel's body, taken apart at its numbers.
  struct Template {
    explicit Template(const Launch& launch) {
      std::string shapeless;
      for (std::string_view rest = launch.body;;) {
        const size_t start = std::min(rest.find_first_of(std::string{number_mark, divisor_mark}), rest.size());
        shapeless += pieces.emplace_back(rest.substr(0, start));
        if (start == rest.size()) break;
        const char* end = std::from_chars(&rest[start + 1], rest.data() + rest.size(), numbers.emplace_back()).ptr;
        if (rest[start] == divisor_mark) divisors.push_back(numbers.back());
        rest.remove_prefix(end + 1 - rest.data());
      }
      hash = std::hash<std::string>{}(launch.source(shapeless));
    }

    std::vector<std::string_view> pieces;
    Numbers numbers;
    Numbers divisors;
    size_t hash;  // two texts that share one only get more parameters than they need
  };

  struct Family {
    Numbers first;
    /// For each number. Those that have always been equal share one.
    std::vector<int> parameter;

    /// Adds the parameters that `numbers` need, and returns the values of all.
    Numbers admit(const Numbers& numbers) {
      std::map<std::tuple<int, int64_t, int64_t>, int> groups;
      Numbers values;
      for (size_t i = 0; i < numbers.size(); ++i) {
        if (parameter[i] == literal && numbers[i] == first[i]) continue;
        const auto [group, added] = groups.try_emplace({parameter[i], first[i], numbers[i]}, values.size());
        if (added) values.push_back(numbers[i]);
        parameter[i] = group->second;
      }
      return values;
    }
  };

  std::map<size_t, std::set<Numbers>> divisors_;
  std::map<std::tuple<size_t, size_t, Numbers>, Family> families_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
