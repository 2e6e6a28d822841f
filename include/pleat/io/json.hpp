// JSON, through nlohmann/json, with its failures as pleat's errors.
#pragma once

#include <nlohmann/json.hpp>
#include <pleat/io/stored_array.hpp>
#include <type_traits>

namespace pleat::PLEAT_DETAIL {

using Json = nlohmann::json;

/// Runs `action`, and turns a failure of the library into a `FileError` that starts with `cause`.
template <class Action>
std::invoke_result_t<Action> explaining(const char* cause, const Action& action) {
  try {
    return action();
  } catch (const Json::exception& error) {
    fail<FileError>(cause, ": ", excerpt(error.what()));
  }
}

}  // namespace pleat::PLEAT_DETAIL
