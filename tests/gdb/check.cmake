# Runs PROGRAM under GDB with the PRINTERS, and compares each variable of shown.cpp with its comment.
file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/shown.cpp lines REGEX "; +// ")
foreach(line IN LISTS lines)
  string(REGEX MATCH " ([a-z]+)( = .*)?; +// (.*)" matched "${line}")
  list(APPEND commands -ex "print ${CMAKE_MATCH_1}")
  math(EXPR count "${count} + 1")
  string(APPEND expected "$${count} = ${CMAKE_MATCH_3}\n")
endforeach()

execute_process(COMMAND ${GDB} -batch -nx -x ${PRINTERS} -ex "break stop_here" -ex run -ex up ${commands} ${PROGRAM}
                OUTPUT_VARIABLE output ERROR_VARIABLE output)
string(REGEX MATCH "\\$1 = .*" shown "${output}")
if(NOT expected OR NOT shown STREQUAL expected)
  message(FATAL_ERROR "gdb should have ended with\n${expected}but said\n${output}")
endif()
