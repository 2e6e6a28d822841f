// What the program shares with its libraries.
#pragma once

#include "../compiled_for.hpp"

/// Every file defines this under one name, so a linker would keep any one of the copies.
[[gnu::noinline]] inline const char* inline_function() { return COMPILED_FOR; }

/// The program and all its libraries must count in one variable.
inline int& library_calls() {
  static int count = 0;
  return count;
}

/// Each counts its call, and gives the instruction set that it was compiled for.
const char* dispatched_library();
const char* plain_library();
const char* shared_library();
