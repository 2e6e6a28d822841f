# pleat's dependencies, which are all headers. Each is taken from the system, or else, with PLEAT_FETCH, from a pinned
# source. Nothing is installed.

# One header to look for, the folders that may hold it, Debian's package, the repository and its revision.
set(pleat_hana boost/hana.hpp include libboost-dev https://github.com/boostorg/hana.git boost-1.83.0)
set(pleat_xsimd xsimd/xsimd.hpp include libxsimd-dev https://github.com/xtensor-stack/xsimd.git 14.0.0)
set(pleat_doctest doctest/doctest.h doctest doctest-dev https://github.com/doctest/doctest.git v2.4.11)
set(pleat_eigen Eigen/Core eigen3 libeigen3-dev https://gitlab.com/libeigen/eigen.git 3.4.0)
set(pleat_stb stb_easy_font.h stb libstb-dev https://github.com/nothings/stb.git
    5736b15f7ea0ffb08dd38af21067c314d6a3aae9)

function(pleat_find name header suffix package repository revision)
  find_path(PLEAT_${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${suffix})
  if(PLEAT_${name}_INCLUDE_DIR)
    return()
  elseif(NOT PLEAT_FETCH)
    message(FATAL_ERROR "pleat needs <${header}>. Install it (on Debian: ${package}), or set PLEAT_FETCH=ON.")
  endif()
  include(FetchContent)
  # The folder named here does not exist, which keeps the dependency's own build out of this one.
  FetchContent_Declare(pleat_${name} GIT_REPOSITORY ${repository} GIT_TAG ${revision} SOURCE_SUBDIR headers-only)
  FetchContent_MakeAvailable(pleat_${name})
  find_path(PLEAT_${name}_INCLUDE_DIR ${header} PATHS ${pleat_${name}_SOURCE_DIR} PATH_SUFFIXES ${suffix}
            NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH REQUIRED)
endfunction()

# pleat_use(<target> <scope> <name>...)
function(pleat_use target scope)
  foreach(name IN LISTS ARGN)
    pleat_find(${name} ${pleat_${name}})
    target_include_directories(${target} SYSTEM ${scope} ${PLEAT_${name}_INCLUDE_DIR})
  endforeach()
endfunction()
