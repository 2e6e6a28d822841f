# The flags of pleat's own programs. A project that depends on pleat gets none of them.

option(PLEAT_NATIVE "Compile for this machine's vector instructions" ON)
option(PLEAT_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2)
endif()
if(PLEAT_BUILD_TESTS)
  add_compile_definitions(PLEAT_VERIFY)
endif()
add_compile_definitions(PLEAT_UNOPTIMISED)  # What is built with -O0 here is to compile quickly, or to be debugged.
add_compile_options(-Wall -Wextra -Wpedantic $<$<BOOL:${PLEAT_WERROR}>:-Werror> $<$<BOOL:${PLEAT_NATIVE}>:-march=native>)
