// Structures, which JAX calls pytrees, and the one walk over them.
//
// A structure is a struct with `PLEAT_FIELDS`, a tuple, a pair, an array, a vector or an optional. It holds other
// structures, expressions, which are its leaves, and settings such as a stride, which are only copied.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <optional>
#include <pleat/core/error.hpp>
#include <pleat/expr/expression.hpp>
#include <pleat/structure/fields.hpp>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace pleat::PLEAT_DETAIL {

template <class S, template <class...> class Template>
inline constexpr bool is_instance = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_instance<Template<Arguments...>, Template> = true;

template <class S>
inline constexpr bool is_std_array = false;
template <class Item, size_t Count>
inline constexpr bool is_std_array<std::array<Item, Count>> = true;

template <class S>
concept HasFields = requires {
  S::pleat_fields();
};

template <class S>
concept Structure = HasFields<S> || is_instance<S, std::tuple> || is_instance<S, std::pair> || is_std_array<S> ||
    is_instance<S, std::vector> || is_instance<S, std::optional>;

template <class S>
concept ExpressionOrStructure = Expression<S> || Structure<S>;

template <class S>
inline constexpr bool is_borrowing = std::is_pointer_v<S> || is_instance<S, std::reference_wrapper>;
template <class Item, size_t Count>
inline constexpr bool is_borrowing<std::span<Item, Count>> = true;

/// A plain value. What could hide a tensor is refused, because that tensor would silently have no gradient.
template <class S>
concept Setting = (std::is_trivially_copyable_v<S> && !is_borrowing<S>) || std::is_same_v<S, std::string>;

template <class E>
inline constexpr bool is_read_only = false;
template <class T, int Rank>
inline constexpr bool is_read_only<Tensor<const T, Rank>> = true;

/// A leaf that has a gradient, and that an optimiser changes. The others are what PyTorch calls buffers.
template <class E>
concept Trainable = Floating<typename E::value_type> && !is_read_only<E>;

template <Expression E>
bool is_set(const E& leaf) {
  if constexpr (is_tensor<E>) return leaf.defined();
  return true;
}

/// A place in a structure, named as in PyTorch's `state_dict`: "layers.0.weight".
struct KeyPath {
  const char* operation;  // for errors
  std::string name{};

  KeyPath operator/(const std::string& part) const { return {operation, name.empty() ? part : name + '.' + part}; }
  KeyPath operator/(size_t index) const { return *this / std::to_string(index); }

  /// Throws an `E` that says `parts` of what is here.
  template <class E = ShapeError>
  [[noreturn]] void fail(const auto&... parts) const {
    detail::fail<E>(operation, ": ", name.empty() ? "the argument" : text('\'', name, '\''), ' ', parts...);
  }

  void check_set(const Expression auto& leaf) const {
    if (!is_set(leaf)) fail<Error>("is unset");
  }
};

/// Makes a structure like the first, with `function(path, leaf, others...)` for each leaf. `others` are what the other
/// structures have in its place. The function is called in the order of the leaves.
template <class Function>
class LeafMap {
 public:
  explicit LeafMap(const Function& function) : function_(function) {}

  template <class S>
  auto operator()(const KeyPath& path, const S& first, const auto&... others) const {
    if constexpr (Expression<S>) {
      return function_(path, first, others...);
    } else if constexpr (HasFields<S>) {
      return std::apply([&](const auto&... fields) { return of_struct(path, first, std::tie(others...), fields...); },
                        S::pleat_fields());
    } else if constexpr (is_instance<S, std::vector>) {
      (check_count(path, first.size(), others.size()), ...);
      std::vector<decltype((*this)(path, first[0], others[0]...))> result;
      result.reserve(first.size());
      for (size_t i = 0; i < first.size(); ++i) result.push_back((*this)(path / i, first[i], others[i]...));
      return result;
    } else if constexpr (is_instance<S, std::optional>) {
      (check_count(path, first.has_value(), others.has_value()), ...);
      return first ? std::make_optional((*this)(path, *first, *others...)) : std::nullopt;
    } else if constexpr (Structure<S>) {
      return of_tuple(path, std::make_index_sequence<std::tuple_size_v<S>>{}, first, others...);
    } else {
      static_assert(Setting<S>,
                    "pleat: a structure holds tensors, plain values, tuples, arrays, vectors, optionals, and structs "
                    "that name their fields with PLEAT_FIELDS");
      return first;
    }
  }

 private:
  static void check_count(const KeyPath& path, size_t count, size_t other) {
    if (count != other) path.fail("has length ", count, " in one structure and ", other, " in another");
  }

  /// A struct keeps its type if its fields do.
  template <class S, class... Fields>
  auto of_struct(const KeyPath& path, const S& first, const auto& others, const Fields&... fields) const {
    const auto mapped = [&](const auto& field) {
      return std::apply([&](const auto&... all) { return (*this)(path / field.name, field.of(all)...); },
                        std::tuple_cat(std::tie(first), others));
    };
    if constexpr ((std::is_same_v<const decltype(mapped(fields))&, decltype(fields.of(first))> && ...)) {
      S result = first;
      ((fields.of(result) = mapped(fields)), ...);
      return result;
    } else {
      return StandIn<S, decltype(fields.hold(mapped(fields)))...>{fields.hold(mapped(fields))...};
    }
  }

  template <size_t... I, class S, class... Others>
  auto of_tuple(const KeyPath& path, std::index_sequence<I...> /*items*/, const S& first,
                const Others&... others) const {
    static_assert(((std::tuple_size_v<Others> == sizeof...(I)) && ...),
                  "pleat: structures that are walked together need tuples of the same length");
    if constexpr (sizeof...(I) == 0) {
      return first;
    } else if constexpr (is_std_array<S>) {
      return std::array<decltype(item<0>(path, first, others...)), sizeof...(I)>{item<I>(path, first, others...)...};
    } else if constexpr (is_instance<S, std::pair>) {
      return std::pair{item<I>(path, first, others...)...};
    } else {
      return std::tuple<decltype(item<I>(path, first, others...))...>{item<I>(path, first, others...)...};
    }
  }

  template <size_t I>
  auto item(const KeyPath& path, const auto&... tuples) const {
    return (*this)(path / I, std::get<I>(tuples)...);
  }

  const Function& function_;
};

auto map_leaves(const KeyPath& root, const auto& function, const auto& first, const auto&... others) {
  return LeafMap(function)(root, first, others...);
}

/// The same walk, for what `function` does.
void for_each_leaf(const KeyPath& root, const auto& function, const auto& first, const auto&... others) {
  const auto visit = [&](const KeyPath& path, const auto&... leaves) {
    function(path, leaves...);
    return std::tuple{};
  };
  map_leaves(root, visit, first, others...);
}

}  // namespace pleat::PLEAT_DETAIL
