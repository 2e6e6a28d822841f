// Puts the values that a kernel needs in order, and prints them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <pleat/cuda/codegen/memory.hpp>
#include <string>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

// In a kernel's text, each number that comes from a shape stands between two marks. See variants.hpp.
inline constexpr char number_mark = '`';
inline constexpr char divisor_mark = '\'';

inline std::string marked(int64_t number, char mark = number_mark) { return mark + std::to_string(number) + mark; }

/// Statements in depth-first order, which keeps few values alive at a time. A counter stands for the start of its
/// loop, and again for the end.
class Listing {
 public:
  Listing(Memory& code, const Ids& results) : code_(code) {
    code.widen_loads();
    numbers_.assign(code.size(), none);
    for (const Id id : results) need(id);
    lines = std::move(bodies_[none]);
    int count = 0;
    for (const Id id : lines) {
      if (code[id].kind == Kind::counter && numbers_[id] != listed) continue;
      if (code[id].type != Type::nothing) numbers_[id] = count++;
    }
  }

  Ids lines;

  /// The variable that holds a value.
  Id variable_of(Id id) const {
    return code_[id].kind == Kind::loop && !code_[id].operands.empty() ? code_[id].operands[0] : id;
  }

  /// Calls `visit` with each value that a statement reads.
  void for_each_input(Id id, const auto& visit) const {
    const Value& value = code_[id];
    if (value.kind == Kind::total) return visit(start_of(id));
    for (const Id operand : value.operands) visit(operand);
    if (value.at.base != none) visit(value.at.base);
  }

  /// How many rounds of a loop run as one, so that their loads overlap.
  int unrolling(Id counter) const {
    const int64_t length = lengths_.at(counter);
    return length <= 16 ? 8 : length <= 48 ? 4 : length <= 128 ? 2 : 1;
  }

  /// No index, and no step on the way to one, is larger than this.
  int64_t largest_index() const {
    const auto size = [](Range range) { return std::max(-range.begin, range.end); };
    int64_t largest = 0;
    for (const Id id : lines) {
      const Value& value = code_[id];
      int64_t terms = 0;
      for (size_t i = 0; i < value.factors.size(); ++i)
        terms += std::abs(value.factors[i]) * size(code_[value.operands[i]].range);
      largest = std::max({largest, terms, size(value.range), size(code_.range(value.at)) + value.width,
                          std::abs(value.at.offset), value.number * (value.kind == Kind::border ? 2 : 1)});
    }
    return largest;
  }

  std::string name(Id id) const {
    id = variable_of(id);
    const Value& value = code_[id];
    if (value.kind == Kind::name) return value.form;
    if (value.kind == Kind::group || value.kind == Kind::lane) return value.kind == Kind::group ? "group" : "lane";
    const char* prefix =
        value.kind == Kind::total ? "total" : std::array{"", "pack", "ok", "i", "v", "v", "v", "v"}[int(value.type)];
    return prefix + std::to_string(numbers_[id]);
  }

  std::string text(std::string indent) const {
    std::string text;
    Ids open{none};
    for (const Id id : lines) {
      const Value& value = code_[id];
      if (value.kind != Kind::counter) {
        text += indent + declaration(id) + (value.kind == Kind::total ? name(start_of(id)) : expression(value)) + ";\n";
      } else if (const Loop& loop = code_.loop(id); open.back() != id) {
        text += opening(id, indent);
        indent += "  ";
        open.push_back(id);
      } else {
        for (size_t i = 0; i < loop.totals.size(); ++i)
          text += indent + name(loop.totals[i]) + " = " + name(loop.nexts[i]) + ";\n";
        indent.resize(indent.size() - 2);
        text += indent + "}\n";
        open.pop_back();
      }
    }
    return text;
  }

 private:
  static constexpr int listed = -2;

  Id start_of(Id total) const {
    const Loop& loop = code_.loop(code_[total].scope);
    return loop.starts[std::find(loop.totals.begin(), loop.totals.end(), total) - loop.totals.begin()];
  }

  void need(Id id) {
    const Value& value = code_[id];
    if (value.kind == Kind::name || value.kind == Kind::counter || value.kind == Kind::total) return;
    if (std::exchange(numbers_[id], listed) != none) return;
    if (value.kind == Kind::loop) return need_loop(static_cast<Id>(value.number));
    for_each_input(id, [&](Id input) { need(input); });
    bodies_[value.scope].push_back(id);
  }

  void need_loop(Id counter) {
    if (std::exchange(numbers_[counter], listed) != none) return;
    const Loop& loop = code_.loop(counter);
    if (loop.condition != always) need(loop.condition);
    for (const Ids* values : {&loop.starts, &loop.nexts, &loop.stores}) {
      for (const Id id : *values) need(id);
    }
    Ids& outer = bodies_[loop.parent];
    const Ids& body = bodies_[counter];
    const bool nested = std::any_of(body.begin(), body.end(), [&](Id id) { return code_[id].kind == Kind::counter; });
    lengths_[counter] = nested ? max_elements : std::ssize(body);
    outer.insert(outer.end(), loop.totals.begin(), loop.totals.end());
    outer.push_back(counter);
    outer.insert(outer.end(), body.begin(), body.end());
    outer.push_back(counter);
  }

  std::string opening(Id id, const std::string& indent) const {
    const Loop& loop = code_.loop(id);
    if (loop.condition != always) return indent + "if (" + name(loop.condition) + ") {\n";
    return "#pragma unroll " + std::to_string(unrolling(id)) + '\n' + indent + "for (Index " + name(id) + " = 0; " +
           name(id) + " < " + marked(loop.rounds) + "; ++" + name(id) + ") {\n";
  }

  std::string declaration(Id id) const {
    const Value& value = code_[id];
    if (value.type == Type::nothing) return "";
    const char* type = std::array{"", "auto", "bool", "Index", "int", "int64", "float", "double"}[int(value.type)];
    return std::string(value.kind == Kind::total ? "" : "const ") + type + ' ' + name(id) + " = ";
  }

  static std::string signed_term(bool first, int64_t number) {
    return number < 0 ? (first ? "-" : " - ") : (first ? "" : " + ");
  }

  std::string expression(const Value& value) const {
    std::string text;
    for (size_t i = 0; i < value.factors.size(); ++i) {
      text += signed_term(i == 0, value.factors[i]) + name(value.operands[i]);
      if (const int64_t factor = std::abs(value.factors[i]); factor != 1) text += " * " + marked(factor);
    }
    const Id* operand = value.operands.data();
    for (const char letter : value.form) {
      if (letter == '#') {
        text += name(*operand++);
      } else if (letter == '$') {
        const bool divides = value.kind == Kind::quotient || value.kind == Kind::remainder;
        text += marked(value.number, divides ? divisor_mark : number_mark);
      } else if (letter == '@') {
        const auto [base, offset] = value.at;
        if (base != none) text += name(base);
        if (base == none || offset != 0) text += signed_term(base == none, offset) + marked(std::abs(offset));
      } else {
        text += letter;
      }
    }
    return text;
  }

  const Memory& code_;
  std::vector<int> numbers_;  // in the names of variables
  std::map<Id, Ids> bodies_;
  std::map<Id, int64_t> lengths_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
