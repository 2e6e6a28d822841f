# The denoiser, stopped and resumed, ends with the same checkpoint as in one go.
set(photograph ${CMAKE_CURRENT_LIST_DIR}/../examples/demo/cat.png)

function(train checkpoint last)
  execute_process(COMMAND ${DENOISER} ${photograph} resumed.png ${checkpoint} ${last} OUTPUT_VARIABLE output
                  COMMAND_ERROR_IS_FATAL ANY)
  set(output "${output}" PARENT_SCOPE)
endfunction()

file(REMOVE whole.safetensors resumed.safetensors)
train(whole.safetensors 10)
train(resumed.safetensors 4)
train(resumed.safetensors 10)
if(output MATCHES "step +1 of")
  message(FATAL_ERROR "The denoiser began again:\n${output}")
endif()
execute_process(COMMAND ${CMAKE_COMMAND} -E compare_files whole.safetensors resumed.safetensors COMMAND_ERROR_IS_FATAL ANY)
