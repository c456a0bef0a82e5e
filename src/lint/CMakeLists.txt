include(tree_sitter.cmake)
winnow_part(lint PUBLIC winnow_base PRIVATE winnow_sandbox winnow_tree_sitter)

if(TARGET lint_tests)
  add_dependencies(lint_tests winnow-launch)
endif()
