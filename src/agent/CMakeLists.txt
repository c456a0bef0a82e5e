winnow_part(agent PUBLIC winnow_llm winnow_service)
winnow_use_mustache(winnow_agent)

foreach(prompt system task feedback digest backend_cuda backend_cpp backend_triton backend_cupy backend_cute
               backend_tilelang)
  winnow_embed(winnow_agent prompt_${prompt} ${PROJECT_SOURCE_DIR}/prompts/${prompt}.md)
endforeach()
