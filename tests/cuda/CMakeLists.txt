# Each program is linked twice: with CUDA's libraries, and with the emulator in their place.

add_library(pleat_cuda_cases OBJECT backend.cpp)
add_library(pleat_cuda_mirror OBJECT mirror.cpp)
foreach(part pleat_cuda_cases pleat_cuda_mirror)
  target_link_libraries(${part} PRIVATE pleat::precompiled pleat::cuda_precompiled)
  target_include_directories(${part} PRIVATE ..)
  target_compile_options(${part} PRIVATE -O0)
endforeach()
target_compile_definitions(pleat_cuda_cases PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
pleat_use(pleat_cuda_cases PRIVATE dlpack doctest)

add_library(pleat_emulator OBJECT emulator/emulator.cpp)
target_link_libraries(pleat_emulator PRIVATE pleat::cuda)
target_compile_definitions(pleat_emulator PRIVATE PLEAT_HOST_COMPILER="${CMAKE_CXX_COMPILER}"
                                                  PLEAT_DEVICE_HEADER="${CMAKE_CURRENT_SOURCE_DIR}/emulator/device.hpp")

# pleat_cuda_programs(<name> <which of pleat_tests' objects it has> <other objects>...)
function(pleat_cuda_programs name borrowed)
  foreach(program ${name} ${name}_emulated)
    add_executable(${program} "$<FILTER:$<TARGET_OBJECTS:pleat_tests>,INCLUDE,${borrowed}>" ${ARGN}
                   $<TARGET_OBJECTS:pleat_cuda_precompiled>)
    set_target_properties(${program} PROPERTIES LINKER_LANGUAGE CXX ENABLE_EXPORTS ON)
    target_link_libraries(${program} PRIVATE pleat::pleat Threads::Threads)
  endforeach()
  target_link_libraries(${name} PRIVATE pleat::cuda)
  target_link_libraries(${name}_emulated PRIVATE $<TARGET_OBJECTS:pleat_emulator> ${CMAKE_DL_LIBS})
  target_link_options(${name}_emulated PRIVATE -fsanitize=address,undefined)
endfunction()

pleat_cuda_programs(pleat_cuda_tests "support/(main|values|reference|random_graph)" $<TARGET_OBJECTS:pleat_cuda_cases>
                    $<TARGET_OBJECTS:pleat_precompiled>)
pleat_cuda_programs(pleat_cuda_language "/(support|language|gradients|programs)/" $<TARGET_OBJECTS:pleat_cuda_mirror>)

function(pleat_cuda_test name)
  add_test(NAME cuda/${name} COMMAND ${ARGN})
  set_tests_properties(cuda/${name} PROPERTIES SKIP_RETURN_CODE 77
                       ENVIRONMENT PLEAT_CUDA_CACHE=${CMAKE_CURRENT_BINARY_DIR}/kernels)
endfunction()

pleat_cuda_test(toolkit pleat_cuda_tests --test-suite=toolkit)
pleat_cuda_test(emulated/graphs pleat_cuda_tests_emulated --test-suite=device --test-case=random*)
pleat_cuda_test(emulated/device pleat_cuda_tests_emulated --test-suite=device --test-case-exclude=random*)
pleat_cuda_test(gpu/device pleat_cuda_tests --test-suite=device,hardware)
pleat_cuda_test(gpu/language pleat_cuda_language --test-suite-exclude=cpu)

if(CUDAToolkit_NVCC_EXECUTABLE AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_test(NAME cuda/nvcc COMMAND_EXPAND_LISTS
           COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 -ccbin ${CMAKE_CXX_COMPILER}
                   "-I$<JOIN:$<TARGET_PROPERTY:pleat,INTERFACE_INCLUDE_DIRECTORIES>,;-I>"
                   ${CMAKE_CURRENT_SOURCE_DIR}/nvcc.cu -lnvrtc -lcublasLt -o under_nvcc --run)
  set_tests_properties(cuda/nvcc PROPERTIES COST 100)  # the longest test starts first
endif()

if(PLEAT_SANITIZE)
  add_executable(pleat_cuda_threads threads.cpp)
  target_link_libraries(pleat_cuda_threads PRIVATE pleat::cuda)
  pleat_use(pleat_cuda_threads PRIVATE doctest)
  target_compile_options(pleat_cuda_threads PRIVATE -O0 -fsanitize=thread)
  target_link_options(pleat_cuda_threads PRIVATE -fsanitize=thread)
  add_test(NAME cuda/threads COMMAND pleat_cuda_threads)
endif()
