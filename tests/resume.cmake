# The denoiser, stopped and resumed, ends with the same checkpoint as in one go.
set(photograph ${CMAKE_CURRENT_LIST_DIR}/../examples/demo/cat.png)

function(train checkpoint first last)
  execute_process(COMMAND ${DENOISER} ${photograph} resumed.png ${checkpoint} ${last} OUTPUT_VARIABLE output
                  COMMAND_ERROR_IS_FATAL ANY)
  if(NOT output MATCHES "^step +${first} of")
    message(FATAL_ERROR "It should have begun with step ${first}:\n${output}")
  endif()
endfunction()

file(REMOVE whole.safetensors resumed.safetensors)
train(whole.safetensors 1 10)
train(resumed.safetensors 1 4)
train(resumed.safetensors 5 10)
execute_process(COMMAND ${CMAKE_COMMAND} -E compare_files whole.safetensors resumed.safetensors COMMAND_ERROR_IS_FATAL ANY)
