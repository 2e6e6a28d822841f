// The CPU's plan for an expression, for tests that need more of it than `explain` prints.
#pragma once

#include <pleat/plan/schedule.hpp>

#include "values.hpp"

namespace test {

detail::Schedule schedule_of(const Expression auto& x) {
  return detail::Scheduler::of(detail::rehearsal("explain", x));
}

}  // namespace test
