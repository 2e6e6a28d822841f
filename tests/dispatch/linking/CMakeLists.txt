# A program of every kind of library, without pleat's headers, so that it compiles in moments.
set(CMAKE_CXX_STANDARD 20)

add_library(dispatched STATIC library.cpp)
add_library(plain STATIC library.cpp)
add_library(shared SHARED library.cpp)
foreach(name dispatched plain shared)
  target_compile_definitions(${name} PRIVATE NAME=${name}_library)
endforeach()
pleat_dispatch(dispatched)
add_library(unreferenced STATIC unreferenced.cpp)

add_executable(linking main.cpp)
pleat_dispatch(linking)
target_link_libraries(linking PRIVATE dispatched plain shared "-Xlinker --whole-archive" unreferenced
                                      "-Xlinker --no-whole-archive")

# Mistakes, each of which must stop the build.
if(MISTAKE STREQUAL "shared")
  pleat_dispatch(shared)
elseif(MISTAKE STREQUAL "exports")
  set_target_properties(linking PROPERTIES ENABLE_EXPORTS ON)
elseif(MISTAKE STREQUAL "processor")
  set(CMAKE_SYSTEM_PROCESSOR aarch64)
  pleat_dispatch(plain)
elseif(MISTAKE STREQUAL "march")
  target_compile_options(linking PRIVATE -march=haswell)
elseif(MISTAKE STREQUAL "lto")
  target_link_options(linking PRIVATE -flto)
elseif(MISTAKE STREQUAL "allocator")
  target_sources(linking PRIVATE allocator.cpp)
endif()
