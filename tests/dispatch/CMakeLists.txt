# A project whose programs pick their instruction set when they start. `run` builds it and checks them.
cmake_minimum_required(VERSION 3.21)
project(dispatched LANGUAGES CXX)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)

if(DEFINED SUBDIRECTORY)
  add_subdirectory(${SUBDIRECTORY} pleat)
else()
  find_package(pleat REQUIRED)
endif()

add_subdirectory(linking)
add_subdirectory(values)
