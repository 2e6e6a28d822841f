add_library(pleat_pictures STATIC demo/pictures.cpp demo/stb.cpp)
target_link_libraries(pleat_pictures PUBLIC pleat::precompiled)
target_compile_definitions(pleat_pictures PUBLIC PLEAT_PHOTOGRAPH="${CMAKE_CURRENT_SOURCE_DIR}/demo/cat.png")
pleat_use(pleat_pictures PRIVATE stb)

add_executable(pleat_demo demo/demo.cpp)
target_link_libraries(pleat_demo PRIVATE pleat_pictures $<TARGET_NAME_IF_EXISTS:pleat::cuda_precompiled>)

add_executable(pleat_denoiser denoiser/denoiser.cpp)
target_link_libraries(pleat_denoiser PRIVATE pleat_pictures)
pleat_use(pleat_denoiser PRIVATE json)

add_executable(pleat_vit vit/vit.cpp)
target_link_libraries(pleat_vit PRIVATE pleat_pictures)
pleat_use(pleat_vit PRIVATE json)

add_executable(pleat_series series/series.cpp)
target_link_libraries(pleat_series PRIVATE pleat::precompiled)

if(PLEAT_BUILD_TESTS)
  add_test(NAME series COMMAND pleat_series)
  set_tests_properties(series PROPERTIES PASS_REGULAR_EXPRESSION "from 0.[3-6][0-9] to 0.0[0-9]. Wrote")

  add_test(NAME demo COMMAND pleat_demo)
  set_tests_properties(demo PROPERTIES PASS_REGULAR_EXPRESSION "Wrote pleat-demo.png")
  add_test(NAME demo/cuda COMMAND pleat_demo --device cuda ${CMAKE_CURRENT_SOURCE_DIR}/demo/cat.png cuda.png)
  set_tests_properties(demo/cuda PROPERTIES SKIP_REGULAR_EXPRESSION "cannot find a GPU|without the CUDA toolkit")
  add_test(NAME demo/missing_file COMMAND pleat_demo missing.png)
  set_tests_properties(demo/missing_file PROPERTIES PASS_REGULAR_EXPRESSION "^demo: cannot open missing.png: [^\n]*\n$")
  add_test(NAME demo/broken_file COMMAND pleat_demo ${CMAKE_CURRENT_LIST_FILE})
  set_tests_properties(demo/broken_file PROPERTIES PASS_REGULAR_EXPRESSION "^demo: cannot read [^\n]*\n$")

  # The demo draws the same picture through the generated kernels.
  if(TARGET pleat_emulated)
    add_executable(pleat_demo_emulated $<TARGET_OBJECTS:pleat_demo>)
    target_link_libraries(pleat_demo_emulated PRIVATE pleat_pictures pleat_emulated)
    add_executable(pleat_same_picture ../tests/cuda/same_picture.cpp)
    target_link_libraries(pleat_same_picture PRIVATE pleat_pictures)
    target_compile_options(pleat_same_picture PRIVATE -O0)
    add_test(NAME demo/emulated
             COMMAND pleat_demo_emulated --device cuda ${CMAKE_CURRENT_SOURCE_DIR}/demo/cat.png emulated.png)
    add_test(NAME demo/same_picture COMMAND pleat_same_picture pleat-demo.png emulated.png)
    set_tests_properties(demo/emulated PROPERTIES ENVIRONMENT PLEAT_CUDA_CACHE=${CMAKE_CURRENT_BINARY_DIR}/kernels)
    set_tests_properties(demo demo/emulated PROPERTIES FIXTURES_SETUP pictures)
    set_tests_properties(demo/same_picture PROPERTIES FIXTURES_REQUIRED pictures)
  endif()

  add_test(NAME denoiser COMMAND pleat_denoiser)
  set_tests_properties(denoiser PROPERTIES PASS_REGULAR_EXPRESSION "\\+[1-9].[0-9] dB on the box blur")
  add_test(NAME denoiser/resume COMMAND ${CMAKE_COMMAND} -DDENOISER=$<TARGET_FILE:pleat_denoiser>
                                        -P ${PROJECT_SOURCE_DIR}/tests/resume.cmake)

  # The labels are those that tests/vit/reference.py prints for this random model.
  add_test(NAME vit COMMAND pleat_vit ${PROJECT_SOURCE_DIR}/tests/vit/tiny)
  set_tests_properties(vit PROPERTIES PASS_REGULAR_EXPRESSION "^ 74.4%  dog\n 13.3%  ant\n  6.1%  eel\n  5.7%  bee\n  0.3%  cat\n$")
  add_test(NAME vit/no_model COMMAND pleat_vit missing)
  set_tests_properties(vit/no_model PROPERTIES PASS_REGULAR_EXPRESSION "^vit: cannot open missing/config.json\n$")
endif()
