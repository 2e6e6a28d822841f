# pleat_dispatch(<target>) makes one executable that picks SSE2, AVX2 or AVX-512 when it starts.
#
# The target itself is the build for SSE2. It gets a twin for each wider set, with the same sources and settings.
# dispatch/link.sh links each build apart from the others, and dispatch/choose.cpp runs one of them.

function(pleat_dispatch target)
  if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64"
     OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8 OR NOT CMAKE_CXX_COMPILER_ID MATCHES "^(GNU|Clang)$")
    message(FATAL_ERROR "pleat_dispatch needs Linux on x86-64, with g++ or clang++. This build is for ${CMAKE_SYSTEM_NAME} "
                        "on ${CMAKE_SYSTEM_PROCESSOR}, with ${CMAKE_CXX_COMPILER_ID}. Leave the call out here.")
  endif()
  get_target_property(type ${target} TYPE)
  if(NOT type MATCHES "^(EXECUTABLE|STATIC_LIBRARY)$")
    message(FATAL_ERROR "pleat_dispatch takes an executable or a static library, but ${target} is of type ${type}.")
  endif()
  # Flags, imported targets and the properties of source files belong to a folder, and the twins need the same.
  get_target_property(folder ${target} SOURCE_DIR)
  if(NOT folder STREQUAL CMAKE_CURRENT_SOURCE_DIR)
    message(FATAL_ERROR "Call pleat_dispatch(${target}) where the target is defined, in ${folder}/CMakeLists.txt.")
  endif()

  # The target is copied at the end of the folder, when all its settings are known.
  string(TOLOWER ${type} kind)
  cmake_language(EVAL CODE "cmake_language(DEFER CALL pleat_dispatch_${kind} ${target})")
endfunction()

function(pleat_dispatch_executable target)
  get_target_property(exports ${target} ENABLE_EXPORTS)
  if(exports)
    message(FATAL_ERROR "pleat_dispatch renames the symbols of ${target}, so it cannot have ENABLE_EXPORTS.")
  endif()
  foreach(engine pleat_precompiled pleat_cuda_precompiled)
    if(TARGET ${engine} AND NOT TARGET ${engine}.avx2)
      pleat_dispatch_static_library(${engine})
    endif()
  endforeach()
  pleat_add_twins(${target} OBJECT)

  set(tools ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/dispatch)
  target_sources(${target} PRIVATE ${tools}/choose.cpp $<TARGET_OBJECTS:${target}.avx2> $<TARGET_OBJECTS:${target}.avx512>)
  set_source_files_properties(${tools}/choose.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON
                                                             COMPILE_OPTIONS -w)
  set_property(TARGET ${target} PROPERTY PLEAT_DISPATCH ON)
  set_property(TARGET ${target} APPEND PROPERTY CXX_LINKER_LAUNCHER bash ${tools}/link.sh ${target})
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${tools}/link.sh ${tools}/variant.ld)
endfunction()

# The twins of libname.a are libname.a.avx2 and libname.a.avx512. Only an executable that dispatches links them.
function(pleat_dispatch_static_library target)
  pleat_add_twins(${target} STATIC)
  foreach(set avx2 avx512)
    set_target_properties(${target}.${set} PROPERTIES PREFIX "" OUTPUT_NAME $<TARGET_FILE_NAME:${target}> SUFFIX .${set})
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES
                 $<BUILD_INTERFACE:$<$<BOOL:$<TARGET_PROPERTY:PLEAT_DISPATCH>>:${target}.${set}>>)
  endforeach()
endfunction()

# Adds the libraries <target>.avx2 and <target>.avx512.
function(pleat_add_twins target type)
  pleat_add_twin(${target} ${target}.avx2 ${type} x86-64-v3)
  pleat_add_twin(${target} ${target}.avx512 ${type} x86-64-v4)

  # Targets that share a generated file must not be built at the same time, or each would write it.
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    get_source_file_property(generated ${source} GENERATED)
    if(generated)
      add_dependencies(${target}.avx512 ${target}.avx2)
      add_dependencies(${target} ${target}.avx512)
    endif()
  endforeach()
endfunction()

function(pleat_add_twin target twin type march)
  add_library(${twin} ${type} EXCLUDE_FROM_ALL)
  foreach(property SOURCES INCLUDE_DIRECTORIES LINK_LIBRARIES COMPILE_DEFINITIONS COMPILE_FEATURES COMPILE_FLAGS
                   COMPILE_OPTIONS C_STANDARD C_EXTENSIONS CXX_STANDARD CXX_EXTENSIONS CXX_VISIBILITY_PRESET
                   CXX_COMPILER_LAUNCHER POSITION_INDEPENDENT_CODE PRECOMPILE_HEADERS UNITY_BUILD AUTOMOC AUTORCC AUTOUIC)
    get_property(value TARGET ${target} PROPERTY ${property})
    if(NOT "${value}" STREQUAL "")
      set_property(TARGET ${twin} PROPERTY ${property} "${value}")
    endif()
  endforeach()
  get_target_property(dependencies ${target} MANUALLY_ADDED_DEPENDENCIES)
  if(dependencies)
    add_dependencies(${twin} ${dependencies})
  endif()
  # The target reports the warnings. A twin would repeat them, and add those of SYSTEM folders, whose mark is not copied.
  target_compile_options(${twin} PRIVATE "$<$<COMPILE_LANGUAGE:C,CXX>:-march=${march};-w>")
  set_property(TARGET ${twin} PROPERTY EXPORT_COMPILE_COMMANDS OFF)
endfunction()
