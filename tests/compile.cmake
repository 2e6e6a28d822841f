# Tests of what compiles, and what must not.

# Each header compiles alone.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/include/*.hpp)
list(FILTER headers EXCLUDE REGEX torch)  # tests/torch/run compiles those
list(FILTER headers EXCLUDE REGEX ^pleat/cuda)  # they need the toolkit
if(NOT PLEAT_OPENCV_CORE)
  list(FILTER headers EXCLUDE REGEX opencv)
endif()
add_library(pleat_headers OBJECT)
target_link_libraries(pleat_headers PRIVATE pleat::precompiled pleat_optional)
target_compile_options(pleat_headers PRIVATE -O0)
target_precompile_headers(pleat_headers PRIVATE <xsimd/xsimd.hpp>)
foreach(header IN LISTS headers)
  file(CONFIGURE OUTPUT alone/${header}.cpp CONTENT "#include <${header}>\n")
  target_sources(pleat_headers PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/alone/${header}.cpp)
endforeach()

add_test(NAME includes COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_LIST_DIR}/includes.cmake)
set_tests_properties(includes PROPERTIES LABELS quick)

# Each misuse is refused, and the first error says why.
file(STRINGS misuse/misuse.cpp misuses REGEX "if defined")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS misuse/misuse.cpp)
foreach(line IN LISTS misuses)
  string(REGEX MATCH "defined\\((.*)\\) +// (.*)" matched "${line}")
  add_test(NAME misuse/${CMAKE_MATCH_1} COMMAND_EXPAND_LISTS
           COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -DPLEAT_PRECOMPILED -D${CMAKE_MATCH_1}
                   $<IF:$<STREQUAL:${CMAKE_CXX_COMPILER_ID},GNU>,-fmax-errors=1,-ferror-limit=1>
                   "-I$<JOIN:$<TARGET_PROPERTY:pleat,INTERFACE_INCLUDE_DIRECTORIES>,;-I>"
                   ${CMAKE_CURRENT_SOURCE_DIR}/misuse/misuse.cpp)
  set_tests_properties(misuse/${CMAKE_MATCH_1} PROPERTIES PASS_REGULAR_EXPRESSION "pleat: [^\n]*${CMAKE_MATCH_2}")
endforeach()

# The C++ in the documents compiles and runs. Each block is the body of a function, less its `#include` lines.
file(GLOB documents CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
if(NOT TARGET pleat::cuda)
  list(FILTER documents EXCLUDE REGEX cuda.md)
endif()
if(NOT PLEAT_OPENCV_CORE)
  list(FILTER documents EXCLUDE REGEX opencv.md)
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${documents})
set(includes "#include <iostream>\n#include <pleat/pleat.hpp>\n")
set(blocks "")
foreach(document IN LISTS documents)
  file(READ ${document} rest)
  while(rest MATCHES "```cpp\n([^`]*)```(.*)")
    set(block "${CMAKE_MATCH_1}")
    set(rest "${CMAKE_MATCH_2}")
    string(REGEX MATCHALL "#include <[^>]*>" own "${block}")
    list(JOIN own "\n" own)
    string(APPEND includes "${own}\n")
    string(REGEX REPLACE "#include <[^>]*>" "" block "${block}")
    string(APPEND blocks "{\n${block}}\n")
  endwhile()
endforeach()
file(CONFIGURE OUTPUT documents.cpp CONTENT "@includes@\nint main() {\nusing namespace pleat;\nmanual_seed(0);\n@blocks@}\n" @ONLY)
add_executable(pleat_documents ${CMAKE_CURRENT_BINARY_DIR}/documents.cpp)
target_link_libraries(pleat_documents PRIVATE pleat::precompiled pleat_optional $<TARGET_NAME_IF_EXISTS:pleat::cuda_precompiled>)
target_compile_options(pleat_documents PRIVATE -O0 -Wno-unused)
add_test(NAME documents COMMAND pleat_documents)
