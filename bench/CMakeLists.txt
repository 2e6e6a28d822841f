add_library(pleat_bench MODULE entry.cpp workloads.cpp relatives.cpp training.cpp eigen.cpp)
target_link_libraries(pleat_bench PRIVATE pleat::precompiled)
set_target_properties(pleat_bench PROPERTIES CXX_VISIBILITY_PRESET hidden)
pleat_use(pleat_bench PRIVATE eigen)

add_executable(pleat_scaling scaling.cpp)
target_link_libraries(pleat_scaling PRIVATE pleat::precompiled)
pleat_use(pleat_scaling PRIVATE eigen)
add_dependencies(pleat_bench pleat_scaling)
