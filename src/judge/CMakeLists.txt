add_subdirectory(result)
winnow_part(judge FOLDERS draws plan sizes stages warm workers
  PUBLIC winnow_compare winnow_lint winnow_problem winnow_result winnow_worker)

if(TARGET judge_tests)
  add_dependencies(judge_tests winnow-launch)
endif()
