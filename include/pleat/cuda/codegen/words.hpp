// Packs the operands of the tensor cores, two 16-bit floats to a word. What is only loaded, or else replaced by zero,
// is moved as whole words and never converted.
#pragma once

#include <cstdint>
#include <pleat/cuda/codegen/memory.hpp>
#include <utility>

namespace pleat::PLEAT_DETAIL::gpu {

class Words {
 public:
  /// The words of a run of values, each of which `is_rounded` to `type`. Their number is a power of two.
  static Ids of(Memory& code, Ids values, DType type) {
    Words words(code, std::move(values), type);
    words.pack(0, static_cast<int>(words.values_.size()));
    return std::move(words.words_);
  }

 private:
  Words(Memory& code, Ids values, DType type) : code_(code), type_(type), values_(std::move(values)) {
    for (Id& value : values_) {
      Id& kept = kept_.emplace_back(always);
      for (; code_[value].form == "# ? # : #" && code_.is_zero(code_[value].operands[2]);
           value = code_[value].operands[1]) {
        kept = code_.both(kept, code_[value].operands[0]);
      }
      if (is_load(value) && !code_[value].operands.empty()) kept = code_.both(kept, code_[value].operands[0]);
    }
  }

  /// Whether a value is an element in memory, or zero where a guard fails.
  bool is_load(Id id) const {
    const Value& value = code_[id];
    return value.kind == Kind::load && value.form.empty() &&
           (value.operands.empty() || code_.is_zero(value.operands[1]));
  }

  bool are_adjacent(int first, int count) const {
    const Value& start = code_[values_[first]];
    for (int i = 0; i < count; ++i) {
      const Id id = values_[first + i];
      if (!is_load(id) || code_[id].array != start.array || code_[id].at != start.at + i) return false;
    }
    return true;
  }

  void pack(int first, int count) {
    const Index at = code_[values_[first]].at;
    const int array =
        are_adjacent(first, count) ? code_.reinterpreted(code_[values_[first]].array, DType::int32) : none;
    const bool is_aligned = code_.stride(at) % 2 == 0 && at.offset % 2 == 0;
    if (array != none && is_aligned) return load_aligned(first, count, array, code_.divide(at, 2).quotient);
    if (array != none && count > 2) return load_shifted(first, count, array, at);
    if (count == 2) return add(first, from_halves(values_[first], values_[first + 1]));
    pack(first, count / 2);
    pack(first + count / 2, count / 2);
  }

  /// A condition on both halves guards the load, so that nothing has to wait for that.
  void load_aligned(int first, int count, int array, Index at) {
    for (int i = first; i < first + count; i += 2, ++at.offset) {
      if (kept_[i] == always || kept_[i] != kept_[i + 1]) {
        add(i, load(array, at));
        continue;
      }
      const Id guard = code_.both(kept_[i], code_.within(at, code_.parameters[array].elements));
      words_.push_back(guard == nowhere ? zero() : load(array, at, {guard, zero()}));
    }
  }

  /// A window may begin anywhere. It is cut from the two aligned vectors that it lies in.
  void load_shifted(int first, int count, int array, Index at) {
    const auto [vector, shift] = code_.divide(at, count);
    Definition window{Kind::formula, Type::pack, "window_in(@", {}, shift};
    for (int i = 0; i < count; ++i) {
      window.form += ", #";
      window.operands.push_back(load(array, code_.sum({none, i}, vector, count / 2)));
    }
    window.form += ')';
    const Id words = code_.add(window);
    for (int i = 0; i < count / 2; ++i) add(first + 2 * i, code_.formula(Type::int32, text("#.at[", i, ']'), {words}));
  }

  Id from_halves(Id low, Id high) {
    if (is_load(low) && is_load(high)) {
      const auto bits = [&](Id id) { return load(code_.reinterpreted(code_[id].array, DType::uint16), code_[id].at); };
      return code_.formula(Type::int32, "joined(#, #)", {bits(low), bits(high)});
    }
    // The conversion rounds.
    const auto real = [&](Id id) { return code_[id].form == Memory::rounding_to(type_) ? code_[id].operands[0] : id; };
    return code_.formula(Type::int32, text("word_of(", spelling_of(type_), "(), {{#, #}})"), {real(low), real(high)});
  }

  /// Adds the word of the values from `first` on, with zeros for those that are not kept.
  void add(int first, Id word) {
    const Id low = kept_[first];
    const Id high = kept_[first + 1];
    words_.push_back(low == high ? code_.select(low, word, zero())
                                 : code_.formula(Type::int32, "# & joined(# ? 0xffff : 0, # ? 0xffff : 0)",
                                                 {word, code_.condition(low), code_.condition(high)}));
  }

  Id load(int array, Index at, Ids guard = {}) {
    return code_.add({.kind = Kind::load, .type = Type::int32, .operands = std::move(guard), .at = at, .array = array});
  }

  Id zero() { return code_.zero(DType::int32); }

  Memory& code_;
  DType type_;
  Ids values_;
  Ids kept_;  // for each value, the condition without which it is zero
  Ids words_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
