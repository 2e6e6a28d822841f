// What one thread of a kernel does, as a graph of values. Equal values are one, and each belongs to the innermost loop
// with which it varies, so nothing is computed twice or inside a loop that it could leave.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <pleat/core/element.hpp>
#include <pleat/core/layout.hpp>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

using Id = int;
using Ids = std::vector<Id>;
inline constexpr Id none = -1;

// A condition is a value, or one of these.
inline constexpr Id always = -1;
inline constexpr Id nowhere = -2;

/// An integer value plus a constant. The points of a thread's tile share their bases, which shows what is adjacent.
struct Index {
  Id base = none;
  int64_t offset = 0;

  Index operator+(int64_t more) const { return {base, offset + more}; }
  auto operator<=>(const Index&) const = default;  // NOLINT(modernize-use-nullptr): it sees a 0 here
};

using Point = std::vector<Index>;
using Points = std::vector<Point>;

enum class Kind : uint8_t {
  name,  // a literal or a parameter, which needs no statement
  formula,
  group,  // the number of the threads that work together, or of the thread if it works alone
  lane,   // the thread's place in its group
  counter,
  sum,  // of its operands times `factors`
  quotient,
  remainder,
  border,
  load,
  store,
  total,  // of a loop, so far
  loop,   // the end of the loop that `number` counts, and the result in its operand if it has one
};

enum class Type : uint8_t { nothing, pack, truth, index, int32, int64, float32, float64 };

/// The type of the registers that hold elements of `type`.
constexpr Type register_type(DType type) {
  if (is_floating(type)) return type == DType::float64 ? Type::float64 : Type::float32;
  return type == DType::int64 ? Type::int64 : Type::int32;
}

struct Definition {
  Kind kind;
  Type type;
  /// CUDA, with `#` for each operand in turn, `@` for `at` and `$` for `number`.
  std::string form{};
  Ids operands{};
  Index at{};
  int64_t number = 0;
  std::vector<int64_t> factors{};
  // For a load or a store.
  int array = 0;
  int width = 1;
  bool rare = false;  // only at a ragged edge

  bool operator<(const Definition& other) const { return key() < other.key(); }

 private:
  std::tuple<const Index&, const Ids&, const int64_t&, const Kind&, const Type&, const int&, const int&,
             const std::vector<int64_t>&, const std::string&>
  key() const {
    return {at, operands, number, kind, type, array, width, factors, form};
  }
};

struct Value : Definition {
  static constexpr uint64_t from_lane = uint64_t{1} << 63;
  static constexpr uint64_t from_counter = uint64_t{1} << 62;

  Range range{0, 1};  // of an index
  Id scope = none;    // the counter of its loop
  /// What it varies with. The low bits are for whoever makes variables.
  uint64_t sources = 0;
};

struct Loop {
  Id parent;
  int64_t rounds;
  double trips;  // with those of the loops around it
  Ids totals{};
  Ids starts{};
  Ids nexts{};
  Ids stores{};
  /// If there is one, the loop is a branch: it has one round if this holds, and else none.
  Id condition = always;
};

/// Thrown when a kernel grows past its budget.
struct TooLarge {};

class Code {
 public:
  explicit Code(int64_t budget) : budget_(budget) {}

  const Value& operator[](Id id) const { return values_[id]; }
  Id size() const { return static_cast<Id>(values_.size()); }
  const Loop& loop(Id counter) const { return loops_.at(counter); }
  double trips(Id scope) const { return scope == none ? 1 : loop(scope).trips; }

  void spend(int64_t amount) {
    if ((budget_ -= amount) < 0) throw TooLarge{};
  }

  /// A counter is made after those of the loops around it, so the innermost of several is the last.
  Id add(const Definition& definition, Range range = {0, 1}, uint64_t sources = 0) {
    const auto [entry, added] = ids_.try_emplace(definition, size());
    if (!added) return entry->second;
    Value value{definition, range, none, sources};
    const auto inherit = [&](Id from) {
      value.scope = std::max(value.scope, values_[from].scope);
      value.sources |= values_[from].sources;
    };
    for (const Id operand : definition.operands) inherit(operand);
    if (definition.at.base != none) inherit(definition.at.base);
    return push(std::move(value));
  }

  Id find(const Definition& definition) const {
    const auto entry = ids_.find(definition);
    return entry == ids_.end() ? none : entry->second;
  }

  /// Another way to get the same value.
  void redefine(Id id, Definition definition) { static_cast<Definition&>(values_[id]) = std::move(definition); }

  Id name(Type type, std::string text) { return add({Kind::name, type, std::move(text)}); }
  Id formula(Type type, std::string form, Ids operands) {
    return add({Kind::formula, type, std::move(form), std::move(operands)});
  }

  Id condition(Id id) { return id >= 0 ? id : name(Type::truth, id == always ? "true" : "false"); }

  Id both(Id a, Id b) {
    if (a == nowhere || b == nowhere) return nowhere;
    if (a == always || b == always || a == b) return std::max(a, b);
    return formula(Type::truth, "# && #", {std::min(a, b), std::max(a, b)});
  }

  Id select(Id condition, Id a, Id b) {
    if (condition < 0) return condition == always ? a : b;
    return formula(values_[a].type, "# ? # : #", {condition, a, b});
  }

  /// Returns the loop's counter.
  Id open_loop(Id parent, int64_t rounds) {
    loops_.emplace(size(), Loop{parent, rounds, trips(parent) * static_cast<double>(rounds)});
    return push({{Kind::counter, Type::index}, {0, rounds}, size(), Value::from_counter});
  }

  /// `share` is how often it is taken. A group does nothing together inside, as its threads may part here.
  Id open_branch(Id parent, Id condition, double share) {
    loops_.emplace(size(), Loop{.parent = parent, .rounds = 1, .trips = trips(parent) * share, .condition = condition});
    return push({{Kind::counter, Type::index}, {0, 1}, size(), Value::from_lane});
  }

  /// A variable that the loop carries from round to round.
  Id carry(Id counter, Id start) {
    Loop& loop = loops_.at(counter);
    loop.starts.push_back(start);
    return loop.totals.emplace_back(push({{Kind::total, values_[start].type}, {}, counter, Value::from_counter}));
  }

  /// Gives each variable its next value. Returns their last ones.
  Ids close_loop(Id counter, const Ids& nexts) {
    Loop& loop = loops_.at(counter);
    loop.nexts = nexts;
    Ids results;
    for (size_t i = 0; i < nexts.size(); ++i) {
      const Value& next = values_[nexts[i]];
      // A branch that is not taken leaves the first value.
      const uint64_t sources =
          next.sources | values_[loop.starts[i]].sources | (loop.condition < 0 ? 0 : values_[loop.condition].sources);
      results.push_back(push({{Kind::loop, next.type, "", {loop.totals[i]}, {}, counter}, {}, loop.parent, sources}));
    }
    return results;
  }

  Id close_loop_of_stores(Id counter, const Ids& stores) {
    loops_.at(counter).stores = stores;
    return push({{.kind = Kind::loop, .type = Type::nothing, .number = counter}, {}, loop(counter).parent});
  }

 private:
  Id push(Value value) {
    spend(1);
    values_.push_back(std::move(value));
    return size() - 1;
  }

  int64_t budget_;
  std::vector<Value> values_;
  std::map<Definition, Id> ids_;
  std::map<Id, Loop> loops_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
