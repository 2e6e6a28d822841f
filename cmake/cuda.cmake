# pleat::cuda and pleat::cuda_precompiled, if there is a toolkit whose runtime can load kernels. Neither needs nvcc, and
# neither links the driver, so a program starts on a machine that has none.
find_package(CUDAToolkit 12.8 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT TARGET CUDA::nvrtc OR NOT TARGET CUDA::cublasLt)
  message(STATUS "pleat: no CUDA toolkit of version 12.8 or later was found, so there is no pleat::cuda")
  return()
endif()

# Some versions of CMake's CUDA::nvrtc bring the driver with them.
find_package(Threads REQUIRED)
add_library(pleat_cuda INTERFACE)
add_library(pleat::cuda ALIAS pleat_cuda)
target_link_libraries(pleat_cuda INTERFACE pleat::pleat Threads::Threads ${CUDA_cudart_LIBRARY} ${CUDA_nvrtc_LIBRARY}
                                           ${CUDA_cublasLt_LIBRARY})
# NVRTC opens its builtins by name, which ignores the program's rpath. As a library of the program, they are open already.
cmake_path(GET CUDA_nvrtc_LIBRARY PARENT_PATH pleat_nvrtc_folder)
find_library(PLEAT_nvrtc_builtins_LIBRARY HINTS ${pleat_nvrtc_folder}
             NAMES nvrtc-builtins libnvrtc-builtins.so.${CUDAToolkit_VERSION_MAJOR}.${CUDAToolkit_VERSION_MINOR})
if(PLEAT_nvrtc_builtins_LIBRARY)
  target_link_libraries(pleat_cuda INTERFACE "-Wl,--push-state,--no-as-needed,${PLEAT_nvrtc_builtins_LIBRARY},--pop-state")
endif()
target_include_directories(pleat_cuda SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})

# The back end compiled once, and not in each file that includes <pleat/cuda.hpp>. See precompiled.cmake.
add_library(pleat_cuda_precompiled STATIC EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/cuda.cpp)
add_library(pleat::cuda_precompiled ALIAS pleat_cuda_precompiled)
target_link_libraries(pleat_cuda_precompiled PUBLIC pleat::cuda)
target_compile_definitions(pleat_cuda_precompiled PUBLIC PLEAT_CUDA_PRECOMPILED)
set_target_properties(pleat_cuda_precompiled PROPERTIES POSITION_INDEPENDENT_CODE ON)
