winnow_part(agent PUBLIC winnow_llm winnow_store winnow_judge PRIVATE winnow_device winnow_lint winnow_profile)

find_path(WINNOW_mustache_INCLUDE mustache.hpp PATH_SUFFIXES kainjow)
if(WINNOW_mustache_INCLUDE)
  target_include_directories(winnow_agent SYSTEM PRIVATE ${WINNOW_mustache_INCLUDE})
else()
  FetchContent_Declare(mustache GIT_REPOSITORY https://github.com/kainjow/Mustache.git GIT_TAG v4.1 SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(mustache)
  target_include_directories(winnow_agent SYSTEM PRIVATE ${mustache_SOURCE_DIR})
endif()

foreach(prompt system task feedback digest backend_cuda backend_cpp backend_triton)
  winnow_embed(winnow_agent prompt_${prompt} ${PROJECT_SOURCE_DIR}/prompts/${prompt}.md)
endforeach()
