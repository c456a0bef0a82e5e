include(tree_sitter.cmake)
winnow_part(lint FOLDERS rules PUBLIC winnow_problem winnow_result PRIVATE winnow_sandbox winnow_tree_sitter)

if(TARGET lint_tests)
  add_dependencies(lint_tests winnow-launch)
endif()
