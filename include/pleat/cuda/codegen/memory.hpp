// A kernel's parameters, and its loads and stores. Those of adjacent elements become one where alignment is proven.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <map>
#include <numeric>
#include <pleat/cuda/codegen/indices.hpp>
#include <pleat/cuda/schedule/tiling.hpp>
#include <pleat/cuda/schedule/work.hpp>
#include <string>
#include <vector>

namespace pleat::PLEAT_DETAIL::gpu {

/// How the prelude spells an element type.
constexpr const char* spelling_of(DType type) {
  return std::array{"uint8", "uint8", "int8", "uint16", "int16", "int", "int64", "Half", "BFloat16", "float", "double"}
      [static_cast<int>(type)];
}

struct Parameter {
  enum Role : uint8_t { input, output, constant, fault };

  Role role;
  DType type;
  int index = 0;         // of the buffer or the constant
  int64_t before = 0;    // the elements by which an input starts before its buffer's pointer
  int64_t elements = 0;  // of an input

  bool operator==(const Parameter&) const = default;
};

struct Store {
  Index offset;
  Id value;
  Id wanted;
};

class Memory : public Indices {
 public:
  Memory(const Work& work, int64_t budget) : Indices(budget), work_(work) {}

  const GpuTarget& target() const { return work_.target; }

  std::vector<Parameter> parameters;

  std::string name_of(int parameter) const {
    const Parameter::Role role = parameters[parameter].role;
    if (role == Parameter::fault) return "report";
    const auto earlier = std::count_if(parameters.begin(), parameters.begin() + parameter,
                                       [&](const Parameter& other) { return other.role == role; });
    return std::array{"in", "out", "c"}[role] + std::to_string(earlier);
  }

  /// Returns its number among the parameters.
  int declare(const Parameter& parameter) {
    const auto found = std::find(parameters.begin(), parameters.end(), parameter) - parameters.begin();
    if (found == std::ssize(parameters)) parameters.push_back(parameter);
    return static_cast<int>(found);
  }

  Id constant(int index, DType type) {
    const Id given = name(register_type(type), name_of(declare({Parameter::constant, type, index})));
    const Id id = size_of(type) < 4 ? formula(register_type(type), rounding_to(type), {given}) : given;
    first_alike_[id] = constants_.try_emplace({type, work_.constants[index]}, id).first->second;
    return id;
  }

  /// A formula, or an earlier one that differs only in which of two equal constants it has. Each stage has its own
  /// constants, and `x * 2` is in two stages of a softmax.
  Id arithmetic(Type type, std::string form, Ids operands) {
    for (const DType narrow : {DType::float16, DType::bfloat16}) {
      if (form == rounding_to(narrow) && is_rounded(operands[0], narrow)) return operands[0];
    }
    Definition key{Kind::formula, type, form, operands};
    bool has_constant = false;
    for (Id& operand : key.operands) {
      const auto alike = first_alike_.find(operand);
      if (alike == first_alike_.end()) continue;
      operand = alike->second;
      has_constant = true;
    }
    if (!has_constant) return add(key);
    const auto [entry, added] = with_constants_.try_emplace(std::move(key));
    if (added) entry->second = formula(type, std::move(form), std::move(operands));
    return entry->second;
  }

  bool is_zero(Id id) const { return (*this)[id].form == "0.0f" || (*this)[id].form == "float(0)"; }

  /// Whether a value is known to be one that `type` can hold. What only chooses among such values is one too.
  bool is_rounded(Id id, DType type) {
    const Value& value = (*this)[id];
    if (value.kind == Kind::load) return parameters[value.array].type == type;
    if (value.kind == Kind::loop) {
      const Loop& own = loop(static_cast<Id>(value.number));
      const auto i = std::find(own.totals.begin(), own.totals.end(), value.operands[0]) - own.totals.begin();
      return is_rounded(own.starts[i], type) && is_rounded(own.nexts[i], type);
    }
    const bool selects = value.form == "# ? # : #";
    if (!selects && value.form != "larger(#, #)" && value.form != "smaller(#, #)")
      return value.form == rounding_to(type) || is_zero(id);
    const auto [entry, added] = rounded_.try_emplace({id, type});
    if (added) entry->second = is_rounded(value.operands[selects], type) && is_rounded(value.operands.back(), type);
    return entry->second;
  }

  /// The thread's own `Fault`, which the launch defines.
  Id fault() {
    declare({Parameter::fault, DType::int64});
    return name(Type::nothing, "fault");
  }

  Id zero(DType type) { return name(register_type(type), spelling_of(widened(type)) + std::string("(0)")); }

  /// An element of a stored stage. The point may be anywhere: what lies outside the buffer is not read.
  Id load(const Stage& stage, const Point& point) {
    if (stage.size() == 0) return zero(stage.type);
    return add(element_of(stage, point));
  }

  /// The same at places that are inside the stage if they are wanted, and `other` at the rest. Their conditions serve
  /// as the guards, unless that would part neighbours which one load could fetch.
  Ids load_where(const Stage& stage, const Places& places, Id other) {
    std::map<Index, Id> guards;
    const bool parted = std::any_of(places.begin(), places.end(), [&](const Place& place) {
      if (place.wanted == nowhere) return false;
      const Definition load = element_of(stage, place.point);
      return guards.try_emplace(aligned(load.at, widest(load.array, load.at)), place.wanted).first->second !=
             place.wanted;
    });
    // A guarded load gives `other` in the type of the memory, which may be narrower than the stage's.
    const DType type = work_.temporaries.type_of(stage);
    const bool is_exact = type == stage.type || is_rounded(other, type);
    Ids values;
    for (const auto& [point, wanted] : places) {
      if (wanted < 0 || parted || !is_exact) {
        values.push_back(wanted == nowhere ? other : select(wanted, load(stage, point), other));
        continue;
      }
      Definition guarded = element_of(stage, point);
      guarded.operands = {wanted, other};
      values.push_back(add(guarded));
    }
    return values;
  }

  /// The memory of an input as elements of another `type`, or `none` if those would not begin and end where it does.
  int reinterpreted(int array, DType type) {
    const Parameter given = parameters[array];
    const int size = size_of(type);
    const int64_t before = given.before * size_of(given.type);
    const int64_t bytes = given.elements * size_of(given.type);
    if (alignment_of(work_.alignment(given.index) | before | bytes) < size) return none;
    return declare({Parameter::input, type, given.index, before / size, bytes / size});
  }

  /// Gives each load its text. It comes last, once it is known which neighbours are loaded too.
  void widen_loads() {
    for (const Id end = size(); widened_ < end; ++widened_) {
      if ((*this)[widened_].kind == Kind::load && (*this)[widened_].form.empty()) widen(widened_);
    }
  }

  /// The statements that write elements of a stored stage.
  Ids store(const Stage& stage, const std::vector<Store>& stores) {
    const int array = declare({Parameter::output, work_.temporaries.type_of(stage), stage.schedule.buffer});
    std::map<Index, const Store*> left;
    for (const Store& store : stores) left[store.offset] = &store;
    Ids statements;
    for (const Store& store : stores) {
      if (!left.contains(store.offset)) continue;
      int width = widest(array, store.offset);
      while (count_among(store.offset, width, [&](Index at) { return left.contains(at); }) < width) width /= 2;
      std::vector<const Store*> run(width);
      for (int i = 0; i < width; ++i) run[i] = left.extract(aligned(store.offset, width) + i).mapped();
      store_run(array, run, statements);
    }
    return statements;
  }

  static constexpr DType widened(DType type) {
    return size_of(type) >= 4 ? type : is_floating(type) ? DType::float32 : DType::int32;
  }

  static std::string rounding_to(DType type) { return spelling_of(type) + std::string("(#)"); }

 private:
  Definition element_of(const Stage& stage, const Point& point) {
    return {.kind = Kind::load,
            .type = register_type(stage.type),
            .at = dot({}, point, stage.schedule.strides),
            .array = declare({Parameter::input, work_.temporaries.type_of(stage), stage.schedule.buffer,
                              -stage.schedule.offset, stage.size()})};
  }

  static Index aligned(Index index, int width) { return index + -floor_mod(index.offset, width); }

  /// How many of the aligned run of `width` around `index` pass `test`.
  static int count_among(Index index, int width, const auto& test) {
    int count = 0;
    for (int i = 0; i < width; ++i) count += test(aligned(index, width) + i) ? 1 : 0;
    return count;
  }

  /// The most elements that can be moved at once around `index`.
  int widest(int array, Index index) const {
    const Parameter& parameter = parameters[array];
    const int size = size_of(parameter.type);
    const int bytes =
        alignment_of(work_.alignment(parameter.index) | (parameter.before * size) | (stride(index) * size));
    return std::max(bytes / size, 1);
  }

  void widen(Id id) {
    Definition load = (*this)[id];
    const auto is_loaded = [&](Index at) {
      return find({.kind = Kind::load, .type = load.type, .operands = load.operands, .at = at, .array = load.array}) !=
             none;
    };
    const int64_t elements = parameters[load.array].elements;
    load.width = widest(load.array, load.at);
    const int used = count_among(load.at, load.width, is_loaded);
    while (load.width > 1 && count_among(load.at, load.width / 2, is_loaded) == used) load.width /= 2;

    const Index element = std::exchange(load.at, aligned(load.at, load.width));
    const bool guarded = !load.operands.empty();
    const bool whole = elements % load.width == 0;
    const bool safe =
        (guarded && whole) || (range(load.at).begin >= 0 && range(load.at).end + load.width - 1 <= elements);
    const std::string array = name_of(load.array);
    const std::string arguments = text('<', load.width, ">(", array);
    load.number = safe ? 0 : elements;
    load.form = (safe || whole ? "load" : "load_ragged") + arguments + (safe ? " + @)" : ", @, $)");
    if (guarded) load.form = "# ? " + load.form + " : all_of" + arguments + ", #)";
    if (load.width == 1) {
      load.form = safe && !guarded ? array + "[@]" : '(' + load.form + ").at[0]";
      return redefine(id, load);
    }
    const Type type = std::exchange(load.type, Type::pack);
    redefine(id, {Kind::formula, type, "#.at[" + std::to_string(element.offset - load.at.offset) + ']', {add(load)}});
  }

  /// One store if all of the run is wanted, and else one for each element that is.
  void store_run(int array, const std::vector<const Store*>& run, Ids& statements) {
    Ids conditions;
    Ids values;
    Id all = always;
    for (const Store* store : run) {
      if (std::count(conditions.begin(), conditions.end(), store->wanted) == 0) all = both(all, store->wanted);
      conditions.push_back(store->wanted);
      // The store rounds.
      const Value& value = (*this)[store->value];
      values.push_back(value.form == rounding_to(parameters[array].type) ? value.operands[0] : store->value);
    }
    statements.push_back(store_if(all, array, run[0]->offset, values));
    if (std::count(conditions.begin(), conditions.end(), all) == std::ssize(run)) return;
    const Id some = formula(Type::truth, "!#", {all});
    for (const Store* store : run) {
      statements.push_back(store_if(both(some, store->wanted), array, store->offset, {store->value}, true));
    }
  }

  Id store_if(Id wanted, int array, Index offset, Ids values, bool rare = false) {
    const auto width = static_cast<int>(values.size());
    std::string form = (wanted == always ? "store(" : "if (#) store(") + name_of(array) + " + @";
    for (int i = 0; i < width; ++i) form += ", #";
    if (wanted != always) values.insert(values.begin(), condition(wanted));
    return add({Kind::store, Type::nothing, form + ')', values, offset, 0, {}, array, width, rare});
  }

  const Work& work_;
  Id widened_ = 0;
  std::map<std::pair<DType, Word>, Id> constants_;
  std::map<Id, Id> first_alike_;
  std::map<Definition, Id> with_constants_;
  std::map<std::pair<Id, DType>, bool> rounded_;
};

}  // namespace pleat::PLEAT_DETAIL::gpu
