// `PLEAT_FIELDS`, which lets pleat walk a struct.
//
// Inside a differentiated function, a parameter is not a `Tensor` but a lazy expression, which the user's struct cannot
// hold. So the macro also gives a way to make a `StandIn`: a struct with the same field names, and any types.
#pragma once

#include <pleat/core/linkage.hpp>
#include <tuple>
#include <utility>

/// Names the fields of the struct that it stands in: `PLEAT_FIELDS(weight, bias)`. It takes up to 64.
#define PLEAT_FIELDS(...) \
  static auto pleat_fields() { return std::tuple{PLEAT_RESCAN_64(PLEAT_EACH_FIELD(__VA_ARGS__, ))}; }

#define PLEAT_FIELD(name)                                                 \
  ::pleat::detail::Field(                                                 \
      #name, [](auto& pleat_owner) -> auto& { return pleat_owner.name; }, \
      [](auto pleat_value) {                                              \
        struct Holder {                                                   \
          decltype(pleat_value) name;                                     \
        };                                                                \
        return Holder{std::move(pleat_value)};                            \
      })

// A macro cannot call itself. So each field leaves a call for the next one, which a further scan of the text expands.
#define PLEAT_EACH_FIELD(first, ...) PLEAT_FIELD(first) __VA_OPT__(, PLEAT_NEXT_FIELD PLEAT_PARENTHESES(__VA_ARGS__))
#define PLEAT_NEXT_FIELD() PLEAT_EACH_FIELD
#define PLEAT_PARENTHESES ()
#define PLEAT_RESCAN_64(...) PLEAT_RESCAN_16(PLEAT_RESCAN_16(PLEAT_RESCAN_16(PLEAT_RESCAN_16(__VA_ARGS__))))
#define PLEAT_RESCAN_16(...) PLEAT_RESCAN_4(PLEAT_RESCAN_4(PLEAT_RESCAN_4(PLEAT_RESCAN_4(__VA_ARGS__))))
#define PLEAT_RESCAN_4(...) PLEAT_RESCAN(PLEAT_RESCAN(PLEAT_RESCAN(PLEAT_RESCAN(__VA_ARGS__))))
#define PLEAT_RESCAN(...) __VA_ARGS__

namespace pleat::PLEAT_DETAIL {

/// One field. `of(owner)` refers to it, and `hold(value)` makes a struct that has just a field of this name.
template <class Of, class Hold>
struct Field {
  Field(const char* own_name, Of own_of, Hold own_hold) : name(own_name), of(own_of), hold(own_hold) {}

  const char* name;
  Of of;
  Hold hold;
};

/// A struct with the field names of `Original`, and none of its methods.
template <class Original, class... Holders>
struct StandIn : Holders... {
  static auto pleat_fields() { return Original::pleat_fields(); }
};

}  // namespace pleat::PLEAT_DETAIL
