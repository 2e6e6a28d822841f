add_executable(pleat_shown shown.cpp)
target_link_libraries(pleat_shown PRIVATE pleat::precompiled)
target_compile_options(pleat_shown PRIVATE -O0 -g)
add_test(NAME gdb COMMAND ${CMAKE_COMMAND} -DGDB=${PLEAT_GDB} -DPROGRAM=$<TARGET_FILE:pleat_shown>
                          -DPRINTERS=${PROJECT_SOURCE_DIR}/debugger/pleat_printers.py -P ${CMAKE_CURRENT_SOURCE_DIR}/check.cmake)
