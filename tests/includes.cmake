# Includes run one way: a header includes only from its own folder, and from those before it in this list.
# "pleat" stands for pleat.hpp.
set(folders core scalar plan cpu cuda engine expr ops tensor nn grad pleat io interop)

file(GLOB headers ${CMAKE_CURRENT_LIST_DIR}/../include/pleat/*/*.hpp)
foreach(header IN LISTS headers)
  string(REGEX MATCH "([a-z]+)/[^/]+$" name ${header})
  list(FIND folders ${CMAKE_MATCH_1} own)
  file(STRINGS ${header} lines REGEX "^#include <pleat/")
  foreach(line IN LISTS lines)
    string(REGEX MATCH "<pleat/([a-z]+)" included "${line}")
    list(FIND folders ${CMAKE_MATCH_1} other)
    if(other LESS 0 OR other GREATER own)
      message(SEND_ERROR "${name} must not have ${line}")
    endif()
  endforeach()
endforeach()
