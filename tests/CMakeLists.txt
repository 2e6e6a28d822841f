# `tests/run` builds the target `pleat_quick`, and runs the tests that are labelled `quick`: what the library does on the
# CPU. The others check how it builds, or repeat those under sanitizers or on a GPU.
add_custom_target(pleat_quick)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
if(NOT DEFINED PLEAT_CASES)
  set(PLEAT_CASES language/*.cpp gradients/*.cpp planner/*.cpp programs/*.cpp)
endif()
set(PLEAT_TEST_LEVEL g CACHE STRING "The optimisation level of the tests")
option(PLEAT_TEST_CUDA_ONLY "Leave out the tests that a GPU has no part in, and their dependencies" OFF)
file(GLOB cases CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${PLEAT_CASES})

function(pleat_test_program name)
  add_executable(${name} ${support} ${ARGN})
  target_include_directories(${name} PRIVATE .)
  target_compile_definitions(${name} PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS
                                             PLEAT_RECORDING="${CMAKE_CURRENT_SOURCE_DIR}/recorded.tsv")
  # A precompiled header loses the pragma that keeps g++ 12 from warning about its own intrinsics.
  target_compile_options(${name} PRIVATE -O${PLEAT_TEST_LEVEL}
                                         "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-uninitialized>")
  target_precompile_headers(${name} PRIVATE support/values.hpp)
  pleat_use(${name} PRIVATE doctest eigen)
endfunction()
set_source_files_properties(support/main.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

pleat_test_program(pleat_tests ${cases})
target_link_libraries(pleat_tests PRIVATE pleat::precompiled)
add_dependencies(pleat_quick pleat_tests)
foreach(case IN LISTS cases)
  add_test(NAME ${case} COMMAND pleat_tests --source-file=*/${case})
  set_tests_properties(${case} PROPERTIES LABELS quick)
endforeach()

# Neighbouring files instantiate many of the same kernels, so a few cores compile them sooner four at a time.
if(NOT PLEAT_TEST_CUDA_ONLY AND NOT CMAKE_UNITY_BUILD)
  set_target_properties(pleat_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(folder gradients language planner programs)
    set(own ${cases})
    list(FILTER own INCLUDE REGEX ^${folder}/)
    foreach(case IN LISTS own)
      list(FIND own ${case} place)
      math(EXPR group "${place} / 4")
      set_source_files_properties(${case} PROPERTIES UNITY_GROUP ${folder}_${group})
    endforeach()
  endforeach()
endif()

if(PLEAT_TEST_CUDA_ONLY)
  if(NOT TARGET pleat::cuda)
    message(FATAL_ERROR "The tests of the CUDA back end need the CUDA toolkit, 12.8 or later, and it was not found.")
  endif()
  add_subdirectory(cuda)
  return()
endif()

# The tests that reach all of the planner and the loops, again under ASan and UBSan.
option(PLEAT_SANITIZE "Also run a selection of the tests under the sanitizers" ON)
if(PLEAT_SANITIZE)
  pleat_test_program(pleat_sanitized planner/properties.cpp planner/limits.cpp planner/pixels.cpp language/writes.cpp
                     ${PROJECT_SOURCE_DIR}/cmake/precompiled.cpp)
  target_link_libraries(pleat_sanitized PRIVATE pleat::pleat)
  target_compile_definitions(pleat_sanitized PRIVATE PLEAT_PRECOMPILED _GLIBCXX_ASSERTIONS)
  target_compile_options(pleat_sanitized PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all)
  # g++'s usual allocation of registers takes minutes for instrumented kernels.
  target_compile_options(pleat_sanitized PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fira-algorithm=priority>)
  target_link_options(pleat_sanitized PRIVATE -fsanitize=address,undefined)
  add_test(NAME sanitized COMMAND pleat_sanitized --test-suite-exclude=large)
  set_tests_properties(sanitized PROPERTIES COST 200)  # the longest tests start first

  add_executable(pleat_threads threads/threads.cpp)
  target_include_directories(pleat_threads PRIVATE ${PROJECT_SOURCE_DIR}/include)
  pleat_use(pleat_threads PRIVATE doctest hana xsimd)
  target_compile_options(pleat_threads PRIVATE -O0 -fsanitize=thread)
  target_link_options(pleat_threads PRIVATE -fsanitize=thread)
  add_test(NAME threads COMMAND pleat_threads)
endif()

add_subdirectory(files)
add_subdirectory(process)
find_program(PLEAT_GDB gdb)
if(PLEAT_GDB AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(gdb)
endif()
if(TARGET pleat::cuda)
  add_subdirectory(cuda)
endif()
include(compile.cmake)
