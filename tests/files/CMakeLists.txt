# All that the optional headers need.
add_library(pleat_optional INTERFACE)
pleat_use(pleat_optional INTERFACE dlpack eigen json)
pleat_use_libzip(pleat_optional INTERFACE)

set(file_cases archives.cpp checkpoints.cpp extent_rules.cpp formats.cpp interop.cpp saving.cpp shards.cpp)

# OpenCV is too large to fetch, so its header is tested where it is installed. Debian's core package has no CMake files.
find_path(PLEAT_OPENCV_HEADERS opencv2/core.hpp PATH_SUFFIXES opencv5 opencv4)
find_library(PLEAT_OPENCV_CORE opencv_core)
if(PLEAT_OPENCV_HEADERS AND PLEAT_OPENCV_CORE)
  target_include_directories(pleat_optional SYSTEM INTERFACE ${PLEAT_OPENCV_HEADERS})
  target_link_libraries(pleat_optional INTERFACE ${PLEAT_OPENCV_CORE})
  list(APPEND file_cases opencv.cpp)
endif()

add_executable(pleat_file_tests ${file_cases} ../support/allocations.cpp ../support/main.cpp)
target_link_libraries(pleat_file_tests PRIVATE pleat::precompiled pleat_optional)
target_include_directories(pleat_file_tests PRIVATE ..)
target_compile_definitions(pleat_file_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS
                                                    PLEAT_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_compile_options(pleat_file_tests PRIVATE -O0)
pleat_use(pleat_file_tests PRIVATE doctest)
set_target_properties(pleat_file_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 8)
if(PLEAT_SANITIZE)
  target_compile_options(pleat_file_tests PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_link_options(pleat_file_tests PRIVATE -fsanitize=address,undefined)
endif()
foreach(case IN LISTS file_cases)
  add_test(NAME files/${case} COMMAND pleat_file_tests --source-file=*/${case})
  set_tests_properties(files/${case} PROPERTIES LABELS quick)
endforeach()
add_dependencies(pleat_quick pleat_file_tests)

if(PLEAT_BUILD_EXAMPLES)
  add_executable(pleat_picture_tests pictures.cpp ../support/main.cpp)
  target_link_libraries(pleat_picture_tests PRIVATE pleat_pictures pleat_optional)
  target_include_directories(pleat_picture_tests PRIVATE .. ${PROJECT_SOURCE_DIR}/examples)
  target_compile_definitions(pleat_picture_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS
                                                         PLEAT_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
  target_compile_options(pleat_picture_tests PRIVATE -O0)
  pleat_use(pleat_picture_tests PRIVATE doctest)
  add_test(NAME files/pictures.cpp COMMAND pleat_picture_tests)
endif()

# Scripts build these; they are here for the linter.
add_library(pleat_scripted OBJECT EXCLUDE_FROM_ALL fuzz.cpp ../package/consumer.cpp)
target_link_libraries(pleat_scripted PRIVATE pleat::precompiled)
