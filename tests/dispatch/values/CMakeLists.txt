# A program whose expressions are in a static library.
add_library(kernels STATIC kernels.cpp)
target_link_libraries(kernels PUBLIC pleat::precompiled)
if(NOT MISTAKE STREQUAL "library")
  pleat_dispatch(kernels)
endif()

add_executable(values main.cpp)
target_link_libraries(values PRIVATE kernels)
pleat_dispatch(values)
