# Each program is linked twice: with CUDA's libraries, and with the emulator in their place.

add_library(pleat_cuda_cases OBJECT attention.cpp backend.cpp convolutions.cpp routines.cpp runtime.cpp training.cpp)
add_library(pleat_cuda_mirror OBJECT mirror.cpp)
foreach(part pleat_cuda_cases pleat_cuda_mirror)
  target_link_libraries(${part} PRIVATE pleat::precompiled pleat::cuda_precompiled)
  target_include_directories(${part} PRIVATE ..)
endforeach()
target_compile_options(pleat_cuda_mirror PRIVATE -O0)
pleat_use(pleat_cuda_mirror PRIVATE doctest)
# Beside a real GPU, the CPU computes the expected values of the layers at full size.
target_compile_options(pleat_cuda_cases PRIVATE $<IF:$<BOOL:${PLEAT_TEST_CUDA_ONLY}>,-O1,-O0>)
target_compile_definitions(pleat_cuda_cases PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
pleat_use(pleat_cuda_cases PRIVATE dlpack doctest)

add_library(pleat_cuda_sources OBJECT sources.cpp)
target_link_libraries(pleat_cuda_sources PRIVATE pleat::pleat)
pleat_use(pleat_cuda_sources PRIVATE doctest)

add_library(pleat_emulator OBJECT emulator/runtime.cpp emulator/nvrtc.cpp emulator/blas.cpp)
target_link_libraries(pleat_emulator PRIVATE pleat::cuda)
target_compile_definitions(pleat_emulator PRIVATE PLEAT_HOST_COMPILER="${CMAKE_CXX_COMPILER}"
                                                  PLEAT_DEVICE_HEADER="${CMAKE_CURRENT_SOURCE_DIR}/emulator/device.hpp")

# What a program links in the place of pleat::cuda_precompiled to run on the emulator.
add_library(pleat_emulated INTERFACE)
target_link_libraries(pleat_emulated INTERFACE $<TARGET_OBJECTS:pleat_cuda_precompiled> $<TARGET_OBJECTS:pleat_emulator>
                                               pleat::pleat Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(pleat_emulated INTERFACE -fsanitize=address,undefined -rdynamic)
add_dependencies(pleat_emulated pleat_cuda_precompiled pleat_emulator)

# pleat_cuda_programs(<name> <which of pleat_tests' objects it has> <other objects>...)
function(pleat_cuda_programs name borrowed)
  foreach(program ${name} ${name}_emulated)
    add_executable(${program} "$<FILTER:$<TARGET_OBJECTS:pleat_tests>,INCLUDE,${borrowed}>" ${ARGN}
                   $<TARGET_OBJECTS:pleat_cuda_sources>)
    set_target_properties(${program} PROPERTIES LINKER_LANGUAGE CXX)
  endforeach()
  target_link_libraries(${name} PRIVATE pleat::cuda_precompiled)
  target_link_libraries(${name}_emulated PRIVATE pleat_emulated)
endfunction()

pleat_cuda_programs(pleat_cuda_tests "support/(main|values|reference|random_graph)" $<TARGET_OBJECTS:pleat_cuda_cases>
                    $<TARGET_OBJECTS:pleat_precompiled>)
pleat_cuda_programs(pleat_cuda_language "[/_](support|language|gradients|programs)[/_][^/]*$" $<TARGET_OBJECTS:pleat_cuda_mirror>)

function(pleat_cuda_test name)
  add_test(NAME cuda/${name} COMMAND ${ARGN})
  set_tests_properties(cuda/${name} PROPERTIES SKIP_RETURN_CODE 77
                       ENVIRONMENT PLEAT_CUDA_CACHE=${CMAKE_CURRENT_BINARY_DIR}/kernels)
endfunction()

pleat_cuda_test(toolkit pleat_cuda_tests --test-suite=toolkit)
pleat_cuda_test(emulated/graphs pleat_cuda_tests_emulated --test-suite=device --test-case=random*)
pleat_cuda_test(emulated/device pleat_cuda_tests_emulated --test-suite=device --test-case-exclude=random*)
pleat_cuda_test(emulated/alone pleat_cuda_tests_emulated --test-suite=alone)
pleat_cuda_test(gpu/alone pleat_cuda_tests --test-suite=alone)
pleat_cuda_test(gpu/device pleat_cuda_tests --test-suite=device,hardware)
pleat_cuda_test(gpu/language pleat_cuda_language --test-suite-exclude=cpu)

# NVRTC finds its builtins without the help of the loader's cache.
set(loader /lib64/ld-linux-x86-64.so.2)
if(EXISTS ${loader})
  pleat_cuda_test(builtins ${loader} --inhibit-cache $<TARGET_FILE:pleat_cuda_tests> --test-case=*newer*PTX)
endif()

if(CUDAToolkit_NVCC_EXECUTABLE AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_test(NAME cuda/nvcc COMMAND_EXPAND_LISTS
           COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 -ccbin ${CMAKE_CXX_COMPILER}
                   "-I$<JOIN:$<TARGET_PROPERTY:pleat,INTERFACE_INCLUDE_DIRECTORIES>,;-I>"
                   ${CMAKE_CURRENT_SOURCE_DIR}/nvcc.cu -lnvrtc -lcublasLt -o under_nvcc --run)
  set_tests_properties(cuda/nvcc PROPERTIES COST 100)  # the longest tests start first
endif()

if(PLEAT_SANITIZE)
  add_executable(pleat_cuda_threads threads.cpp)
  target_link_libraries(pleat_cuda_threads PRIVATE pleat::cuda)
  pleat_use(pleat_cuda_threads PRIVATE doctest)
  target_compile_options(pleat_cuda_threads PRIVATE -O0 -fsanitize=thread)
  target_link_options(pleat_cuda_threads PRIVATE -fsanitize=thread)
  add_test(NAME cuda/threads COMMAND pleat_cuda_threads)
endif()
