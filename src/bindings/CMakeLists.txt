winnow_python_module(_core core_module.cpp)
target_link_libraries(_core PRIVATE winnow_cli)
