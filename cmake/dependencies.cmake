# pleat's dependencies. Each is taken from the system, or else, with PLEAT_FETCH, from a pinned source. Nothing is
# installed. The installed package uses this file too, to look for them on its user's machine.

# One header to look for, the folders that may hold it, Debian's package, the repository and its revision.
set(pleat_hana boost/hana.hpp include libboost-dev https://github.com/boostorg/hana.git boost-1.83.0)
set(pleat_xsimd xsimd/xsimd.hpp include libxsimd-dev https://github.com/xtensor-stack/xsimd.git 14.0.0)
set(pleat_doctest doctest/doctest.h doctest doctest-dev https://github.com/doctest/doctest.git v2.4.11)
set(pleat_eigen Eigen/Core eigen3 libeigen3-dev https://gitlab.com/libeigen/eigen.git 3.4.0)
set(pleat_stb stb_easy_font.h stb libstb-dev https://github.com/nothings/stb.git
    5736b15f7ea0ffb08dd38af21067c314d6a3aae9)
set(pleat_dlpack dlpack/dlpack.h include libdlpack-dev https://github.com/dmlc/dlpack.git v1.1)
set(pleat_json nlohmann/json.hpp include nlohmann-json3-dev https://github.com/nlohmann/json.git v3.11.2)

# Sets PLEAT_<name>_INCLUDE_DIR, or else says in `pleat_missing` what to do.
function(pleat_find name header suffix package repository revision)
  set(pleat_missing "" PARENT_SCOPE)
  find_path(PLEAT_${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${suffix})
  if(PLEAT_${name}_INCLUDE_DIR)
    return()
  elseif(NOT PLEAT_FETCH)
    set(pleat_missing "pleat needs <${header}>. Install it (on Debian: ${package}), or set PLEAT_FETCH=ON." PARENT_SCOPE)
    return()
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
    if(pleat_missing)
      message(FATAL_ERROR "${pleat_missing}")
    endif()
    target_include_directories(${target} SYSTEM ${scope} $<BUILD_INTERFACE:${PLEAT_${name}_INCLUDE_DIR}>)
  endforeach()
endfunction()

# The one dependency that is more than headers. Debian's libzip-config.cmake fails without libzip's tools, so it is not used.
function(pleat_use_libzip target scope)
  find_path(PLEAT_zip_INCLUDE_DIR zip.h)
  find_library(PLEAT_zip_LIBRARY zip)
  if(PLEAT_zip_INCLUDE_DIR AND PLEAT_zip_LIBRARY)
    target_include_directories(${target} SYSTEM ${scope} ${PLEAT_zip_INCLUDE_DIR})
    target_link_libraries(${target} ${scope} ${PLEAT_zip_LIBRARY})
    return()
  elseif(NOT PLEAT_FETCH)
    message(FATAL_ERROR "pleat's tests need libzip. Install it (on Debian: libzip-dev), or set PLEAT_FETCH=ON.")
  endif()
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)  # so that these variables override its options
  foreach(option BUILD_TOOLS BUILD_REGRESS BUILD_OSSFUZZ BUILD_EXAMPLES BUILD_DOC LIBZIP_DO_INSTALL)
    set(${option} OFF)
  endforeach()
  include(FetchContent)
  FetchContent_Declare(pleat_zip GIT_REPOSITORY https://github.com/nih-at/libzip.git GIT_TAG v1.11.3)
  FetchContent_MakeAvailable(pleat_zip)
  set_property(TARGET zip PROPERTY COMPILE_OPTIONS "")
  target_link_libraries(${target} ${scope} zip)
endfunction()
