# The same library with the planner and the CPU's loops compiled once, and not in each file that evaluates.
# It must share its user's vector instructions, so it is installed as source and built by the project that links it.
add_library(pleat_precompiled STATIC EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/precompiled.cpp)
add_library(pleat::precompiled ALIAS pleat_precompiled)
target_link_libraries(pleat_precompiled PUBLIC pleat::pleat)
target_compile_definitions(pleat_precompiled PUBLIC PLEAT_PRECOMPILED)
set_target_properties(pleat_precompiled PROPERTIES POSITION_INDEPENDENT_CODE ON)
