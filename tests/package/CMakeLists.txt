# A project that depends on pleat. `run` copies it out of the checkout, and builds it in each of these ways.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX)

if(DEFINED REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(pleat GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(pleat)
elseif(DEFINED SUBDIRECTORY)
  add_subdirectory(${SUBDIRECTORY} pleat)
else()
  find_package(pleat ${VERSION} REQUIRED ${COMPONENTS})
endif()

enable_testing()
add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE ${LIBRARY})
