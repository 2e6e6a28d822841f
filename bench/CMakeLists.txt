add_library(pleat_bench MODULE entry.cpp)
target_link_libraries(pleat_bench PRIVATE pleat::precompiled)
set_target_properties(pleat_bench PROPERTIES CXX_VISIBILITY_PRESET hidden)
