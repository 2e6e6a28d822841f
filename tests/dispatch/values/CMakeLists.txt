# A program whose expressions are in a static library, and that links a shared one which uses pleat too.
add_library(noise SHARED noise.cpp)
target_link_libraries(noise PRIVATE pleat::precompiled)

add_library(kernels STATIC kernels.cpp)
target_link_libraries(kernels PUBLIC pleat::precompiled)
if(NOT MISTAKE STREQUAL "library")
  pleat_dispatch(kernels)
endif()

add_executable(values main.cpp)
target_link_libraries(values PRIVATE kernels noise)
pleat_dispatch(values)
