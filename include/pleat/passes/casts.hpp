// Looks through the stages that only convert, for readers that can do that themselves.
#pragma once

#include <pleat/ir/stage.hpp>
#include <string_view>

namespace pleat::PLEAT_DETAIL {

/// `access`, taken on through the stage that it reads if that only converts.
inline Access before_cast(const Stages& stages, const Access& access) {
  const Stage& source = stages[access.source];
  const bool casts = source.is_map() && source.may_be_fused() && source.kernel->tokens.size() == 2 &&
                     source.kernel->tokens[0].name == std::string_view("cast");
  return casts && source.operands.size() == 1 ? compose(access, source.operands[0]) : access;
}

}  // namespace pleat::PLEAT_DETAIL
